#pragma once

#include "parley/component/bytes.hpp"

namespace parley::detail {

/// While it lives, a forked child gets a private copy of these pages of a shared mapping, with what
/// they held at the fork. If there is no room for the copy, the child cannot access them at all.
class private_after_fork {
 public:
  explicit private_after_fork(writable_bytes mapped);
  private_after_fork(const private_after_fork&) = delete;
  private_after_fork& operator=(const private_after_fork&) = delete;
  ~private_after_fork();

  /// False in such a child.
  [[nodiscard]] bool is_shared() const noexcept;

 private:
  std::byte* start_;
  unsigned generation_;
};

}  // namespace parley::detail
