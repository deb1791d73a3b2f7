#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "parley/detail/window_core.hpp"

namespace parley::detail {

/// Who holds the lock of this rank's part, and who waits for it. It is served strictly in order, so
/// those who share it cannot starve one who wants it alone.
class lock_queue {
 public:
  struct claim {
    int origin;
    lock_mode mode;
    std::uint64_t ticket;  ///< By which its origin knows it.
  };

  struct answer {
    claim asked;
    errc failure;  ///< Zero if it now holds the lock.
  };

  void request(claim asked) { waiting_.push_back(asked); }

  void release(int origin) {
    const auto held = std::ranges::find(holders_, origin, &claim::origin);
    if (held != holders_.end()) holders_.erase(held);
  }

  /// Ends one claim, whether it waits or has been granted.
  void withdraw(int origin, std::uint64_t ticket) {
    erase_claims([=](claim each) { return each.origin == origin && each.ticket == ticket; });
  }

  /// Ends all that `origin` holds or waits for.
  void forget(int origin) {
    erase_claims([origin](claim each) { return each.origin == origin; });
  }

  /// The same for one that is lost. If it held the lock, what that guards may be half written, so
  /// the next claim of each other origin fails with `cause`.
  void lose(int origin, errc cause) {
    if (std::ranges::count(holders_, origin, &claim::origin) != 0) {
      holders_loss_ = cause;
      warned_.clear();
    }
    forget(origin);
  }

  /// The next claim that can be answered now. With a `refusal`, none is left to wait.
  std::optional<answer> next_answer(errc refusal) {
    const auto is_unwarned = [this](claim each) { return !warned_.contains(each.origin); };
    const auto unwarned =
        holders_loss_ != errc{} ? std::ranges::find_if(waiting_, is_unwarned) : waiting_.end();
    if (unwarned != waiting_.end()) {
      const claim refused = *unwarned;
      waiting_.erase(unwarned);
      warned_.insert(refused.origin);
      return answer{refused, holders_loss_};
    }
    if (waiting_.empty()) return std::nullopt;
    const claim next = waiting_.front();
    const bool fits = holders_.empty() || (next.mode == lock_mode::shared &&
                                           holders_.front().mode == lock_mode::shared);
    if (!fits && refusal == errc{}) return std::nullopt;
    waiting_.pop_front();
    if (fits) holders_.push_back(next);
    return answer{next, fits ? errc{} : refusal};
  }

  std::deque<claim> take_waiting() { return std::exchange(waiting_, {}); }

 private:
  template <class Predicate>
  void erase_claims(Predicate is_ended) {
    std::erase_if(holders_, is_ended);
    std::erase_if(waiting_, is_ended);
  }

  std::vector<claim> holders_;
  std::deque<claim> waiting_;
  errc holders_loss_{};
  std::set<int> warned_;  // the origins that have been told of it
};

}  // namespace parley::detail
