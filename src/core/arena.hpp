#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>

#include "core/shared_file.hpp"

namespace parley::detail {

/// The one sparse file, as large as the host's memory, from which `parley::allocator` takes its
/// large blocks. A peer maps it once and whole, so freeing a block needs no word to anyone. It
/// lasts as long as the process.
class arena {
 public:
  /// Null unless there is one, and `memory` lies in it.
  static const arena* holding(bytes_view memory) noexcept;

  /// Null if there is no room, or no arena can be made.
  static std::byte* take(std::size_t bytes) noexcept;

  /// False if the block is not the arena's.
  static bool give_back(std::byte* start, std::size_t bytes) noexcept;

  [[nodiscard]] const descriptor& file() const noexcept { return file_; }
  [[nodiscard]] std::byte* start() const noexcept { return mapping_.bytes().data(); }

 private:
  arena();

  descriptor file_;
  shared_mapping mapping_;
  pid_t owner_;  // a forked child must neither take nor free its parent's pages
  std::mutex mutex_;
  std::map<std::byte*, std::size_t> gaps_;
};

}  // namespace parley::detail
