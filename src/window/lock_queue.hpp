#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "parley/detail/window_core.hpp"

namespace parley::detail {

/// Who holds the lock of this rank's part, and who waits for it. It is served strictly in order, so
/// those who share it cannot starve one who wants it alone.
class lock_queue {
 public:
  void request(int origin, lock_mode mode) { waiting_.push_back({origin, mode}); }

  void release(int origin) {
    const auto held = std::ranges::find(holders_, origin, &claim::origin);
    if (held != holders_.end()) holders_.erase(held);
  }

  /// Ends all that `origin` holds or waits for.
  void forget(int origin) {
    const auto is_theirs = [origin](claim each) { return each.origin == origin; };
    std::erase_if(holders_, is_theirs);
    std::erase_if(waiting_, is_theirs);
  }

  /// The next origin that may have the lock now, which then holds it.
  std::optional<int> grant() {
    if (waiting_.empty()) return std::nullopt;
    const claim next = waiting_.front();
    const bool fits = holders_.empty() || (next.mode == lock_mode::shared &&
                                           holders_.front().mode == lock_mode::shared);
    if (!fits) return std::nullopt;
    waiting_.pop_front();
    holders_.push_back(next);
    return next.origin;
  }

 private:
  struct claim {
    int origin;
    lock_mode mode;
  };

  std::vector<claim> holders_;
  std::deque<claim> waiting_;
};

}  // namespace parley::detail
