#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "window/lock_word.hpp"

namespace parley::detail {

/// Who holds the lock of this rank's part, and who waits for it. It is served strictly in order, so
/// those who share it cannot starve one who wants it alone; but see `lock_mode::overtaking`.
///
/// Others may hold the lock through its word, which is closed whenever this has anything to keep.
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

  void use(lock_word shared) noexcept { word_ = shared; }

  void close_word_for_good() noexcept {
    close_word();
    is_word_given_up_ = true;
  }

  void request(claim asked) {
    close_word();
    asked.mode == lock_mode::overtaking ? waiting_.push_front(asked) : waiting_.push_back(asked);
  }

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
  void lose(int origin, int place, errc cause) {
    close_word();
    const bool has_held_word = word_.evict(place);
    if (has_held_word || std::ranges::count(holders_, origin, &claim::origin) != 0) {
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
    if (waiting_.empty()) {
      if (holders_.empty() && holders_loss_ == errc{} && !is_word_given_up_ &&
          std::exchange(is_word_closed_, false)) {
        word_.open();
      }
      return std::nullopt;
    }
    const claim next = waiting_.front();
    const bool fits = word_.admits(next.mode) &&
                      (holders_.empty() || (next.mode != lock_mode::exclusive &&
                                            holders_.front().mode != lock_mode::exclusive));
    if (!fits && refusal == errc{}) return std::nullopt;
    waiting_.pop_front();
    if (fits) holders_.push_back(next);
    return answer{next, fits ? errc{} : refusal};
  }

  std::deque<claim> take_waiting() { return std::exchange(waiting_, {}); }

 private:
  void close_word() noexcept {
    if (!std::exchange(is_word_closed_, true)) word_.close();
  }

  template <class Predicate>
  void erase_claims(Predicate is_ended) {
    std::erase_if(holders_, is_ended);
    std::erase_if(waiting_, is_ended);
  }

  lock_word word_;
  bool is_word_closed_ = false;
  bool is_word_given_up_ = false;
  std::vector<claim> holders_;
  std::deque<claim> waiting_;
  errc holders_loss_{};
  std::set<int> warned_;  // the origins that have been told of it
};

}  // namespace parley::detail
