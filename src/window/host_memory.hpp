#pragma once

#include <cstdint>

#include "base/fork_private.hpp"
#include "base/shared_file.hpp"

namespace parley::detail {

/// The memory of an allocated window, as the ranks of one host share it.
struct host_memory {
  /// The same on all who share it, and on no other memory of the job. Never all zeros.
  struct name {
    std::int32_t maker = 0;  ///< A rank of the job,
    std::int32_t sharers = 0;
    std::uint64_t window_id = 0;  ///< and its window for which it was made.

    friend bool operator==(name, name) = default;
  };

  host_memory(const descriptor& file, name given) : mapping(file), called(given) {}

  shared_mapping mapping;
  private_after_fork copied{mapping.bytes()};
  name called;
};

}  // namespace parley::detail
