#pragma once

#include <cstdint>
#include <map>

#include "base/trace/recorder.hpp"
#include "collective/signature.hpp"
#include "group/group_state.hpp"

namespace parley::detail {

/// The spans of a group's running collectives in the trace. The lane guards it.
class call_spans {
 public:
  /// Fences take no turn, and are numbered from here.
  static constexpr std::uint64_t first_fence = std::uint64_t{1} << 63U;

  /// `number` is the same on all ranks.
  [[gnu::cold]] void begin(const group_state& members, std::uint64_t number, collective_kind kind,
                           std::uint64_t bytes);

  void end(std::uint64_t number) noexcept {
    if (trace::is_on()) end_traced(number);
  }

 private:
  [[gnu::cold]] void end_traced(std::uint64_t number) noexcept;

  std::multimap<std::uint64_t, trace::record*> open_;
};

}  // namespace parley::detail
