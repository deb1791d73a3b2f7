#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "parley/counters.hpp"

namespace parley::detail {

/// How the bytes of a transfer with a GPU's memory came to their rank, and why.
enum class device_way : std::uint8_t {
  mapped,
  direct,
  // The others are pipelines through pinned memory.
  with_host_buffer,
  between_hosts,
  not_exportable,
  not_mapped,
  by_setting,
};

struct device_way_words {
  std::string_view name;  ///< Stable.
  std::string_view description;
};

inline constexpr std::array<device_way_words, 7> device_way_names{{
    {"mapped", "one copy on the GPU, through CUDA IPC"},
    {"direct", "UCX's own path for CUDA memory"},
    {"staged.host_buffer", "a pipeline through pinned memory: the other buffer is in host memory"},
    {"staged.other_host", "a pipeline through pinned memory, and then the network"},
    {"staged.not_exportable",
     "a pipeline through pinned memory: CUDA IPC cannot export managed, pooled or VMM memory"},
    {"staged.not_mapped",
     "a pipeline through pinned memory: the other rank's memory cannot be mapped"},
    {"staged.setting", "a pipeline through pinned memory: memory.sharing asks for it"},
}};

/// By `device_way`.
using device_way_counts = std::array<counters::traffic, device_way_names.size()>;

}  // namespace parley::detail
