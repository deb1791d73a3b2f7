#pragma once

#include <sys/types.h>

#include <optional>

#include "core/shared_file.hpp"

namespace parley::detail::shm {

/// Another process's memory. Its arena is reached through a mapping once that has been handed over,
/// and the rest with cross-memory attach.
class peer_memory {
 public:
  /// `start` is where the peer has it. Without room for the mapping, the other way remains.
  void map_arena(const descriptor& file, std::uint64_t start) noexcept;

  /// Null unless all of those bytes are mapped.
  [[nodiscard]] std::byte* mapped(std::uint64_t address, std::size_t size) const noexcept;

  // These return zero, or an `errno`.

  [[nodiscard]] int read(writable_bytes to, std::uint64_t from) const noexcept;
  [[nodiscard]] int write(std::uint64_t to, bytes_view from) const noexcept;

  std::optional<pid_t> process;  ///< Known once its ring has come.

 private:
  std::optional<shared_mapping> arena_;
  std::uint64_t arena_start_ = 0;
};

}  // namespace parley::detail::shm
