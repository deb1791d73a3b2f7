#pragma once

#include "parley/detail/operation.hpp"

namespace parley::detail {

/// Counts the steps that an operation waits for, and keeps the first failure among them. The lane
/// is held.
///
/// It starts at one, for the code that begins the steps: beginning one step may end another, which
/// must not pass for the last.
class completion_counter {
 public:
  void add() noexcept { ++pending_; }

  /// Counts a step of which `told` will hear, or returns false if it is done already.
  [[nodiscard]] bool follow(operation& step, observer& told) noexcept {
    if (step.done()) return false;
    step.follower = &told;
    add();
    return true;
  }

  /// Says whether that was the last.
  [[nodiscard]] bool end_one() noexcept { return --pending_ == 0; }
  [[nodiscard]] bool has_only_one() const noexcept { return pending_ == 1; }

  /// Says whether this failure is the one to keep. `errc::closed` replaces any other, since no step
  /// may begin after it.
  bool fail(errc cause) noexcept {
    if (cause == errc{} || (has_failed() && cause != errc::closed)) return false;
    failure_ = cause;
    return true;
  }

  [[nodiscard]] errc failure() const noexcept { return failure_; }
  [[nodiscard]] bool has_failed() const noexcept { return failure_ != errc{}; }

 private:
  int pending_ = 1;
  errc failure_{};
};

}  // namespace parley::detail
