#pragma once

#include <atomic>
#include <functional>

#include "base/event.hpp"
#include "parley/component/progress.hpp"
#include "parley/detail/operation.hpp"
#include "reactor/wait_timer.hpp"

namespace parley::detail {

/// The part of a lane in which the application's threads poll, spin and sleep. Unless a function
/// says otherwise, its caller does not hold the lane.
class waiter {
 public:
  enum class user_code : bool { held_back, runs };

  /// `parley::counters::lane` says what each means. The lane guards them.
  struct statistics {
    std::uint64_t sleeps = 0;
    std::uint64_t wake_ups = 0;
  };

  explicit waiter(lane& home) : home_(home) {}

  /// See `lane::wait`.
  bool wait(operation& awaited, user_code continuations, clock::time_point deadline);

  /// Polls once, unless another thread is doing so. Returns the amount of work done.
  int progress(user_code continuations);

  /// What `progress` does after its poll, for a caller that has made that itself.
  int follow_up(user_code continuations);

  /// As `progress`, for a loop that polls all the time: it looks at the descriptors only now and
  /// then, and runs no user code.
  int poll_briefly();

  /// Another thread of the rank has been given work. If they share a CPU, a wait yields it soon.
  void note_handover() noexcept {
    if (has_one_cpu_.load(std::memory_order_relaxed))
      owes_cpu_.store(true, std::memory_order_relaxed);
  }

  /// While it changes, a mix of the old and the new is as good as either.
  void set_policy(wait_policy policy) noexcept;
  [[nodiscard]] wait_policy policy() const noexcept {
    return {spin_.load(std::memory_order_relaxed), yield_.load(std::memory_order_relaxed),
            has_one_cpu_.load(std::memory_order_relaxed)};
  }

  /// Whether any is due, also on another lane. It is only a hint.
  [[nodiscard]] bool has_user_code() const noexcept;

  wait_timer& timer() noexcept { return timer_; }

  // With the lane held.

  void wake_sleepers() noexcept;

  /// Whether an application thread sleeps on the descriptors, and so looks after the lane.
  [[nodiscard]] bool has_sleeper() const noexcept { return has_leader_; }
  [[nodiscard]] const statistics& counts() const noexcept { return counts_; }

  /// Calls `review`, with the lane held and on the waiting thread, when a wait has come to rest and
  /// not ended for a while. It calls again if more may have happened.
  void on_long_wait(std::function<void(const operation& awaited)> review) {
    long_wait_ = std::move(review);
  }

  /// For a review: has it called again even if nothing happens.
  void repeat_review() noexcept { repeats_review_.store(true, std::memory_order_relaxed); }

  /// Afterwards nobody gets the lane's bias, or wakes the parent's sleepers.
  void close_in_child() noexcept {
    followers_ = 0;
    has_leader_ = leader_woken_ = true;
  }

 private:
  struct timed_wait;
  class clock_readings;

  template <class Poll>
  int poll_for_application(Poll poll);
  int poll_in_a_loop(bool mind_descriptors);
  int run_user_code(user_code continuations);
  [[nodiscard]] std::uint64_t application_polls() const noexcept;

  // `timed` is null for most.
  bool wait_untimed(operation& awaited, user_code continuations, clock::time_point deadline,
                    timed_wait* timed);
  [[gnu::noinline]] bool wait_timed(operation& awaited, user_code continuations,
                                    clock::time_point deadline);
  [[gnu::noinline]] void help_now_and_then(user_code continuations);
  bool busy_poll(const operation& awaited);
  [[gnu::noinline]] bool wait_patiently(operation& awaited, user_code continuations,
                                        clock::time_point deadline, timed_wait* timed);
  void yield_cpu(clock::time_point now, const wait_policy& manner);
  void review_long_wait(const operation& awaited);

  bool rest(operation& awaited, user_code continuations, clock::time_point deadline,
            std::uint64_t polls_seen);
  bool lead(duration limit);
  std::uint32_t begin_following();
  void follow_pollers(clock::time_point deadline, std::uint64_t& polls_seen);
  void stop_following(std::uint32_t epoch);
  void wake_followers() noexcept;

  lane& home_;

  // Racing updates of these three may be lost.
  std::atomic<int> busy_poll_length_{1};
  std::atomic<int> idle_yields_{0};  // in a row
  std::atomic<unsigned> waits_begun_{0};

  std::atomic<duration> spin_{};
  std::atomic<duration> yield_{};
  std::atomic<bool> has_one_cpu_{false};
  std::atomic<bool> owes_cpu_{false};  // only a hint

  // Of the threads that sleep, one leader watches the descriptors; the rest wait on the epoch.
  bool has_leader_ = false;
  bool leader_woken_ = false;
  std::atomic<int> followers_{0};  // a hint without the lock
  std::atomic<std::uint32_t> wake_epoch_{0};
  descriptor leader_bell_ = make_event();

  std::function<void(const operation&)> long_wait_;
  std::atomic<bool> repeats_review_{false};
  statistics counts_;
  wait_timer timer_;
};

}  // namespace parley::detail
