#pragma once

#include <atomic>
#include <deque>
#include <vector>

#include "parley/detail/future_base.hpp"

namespace parley::detail {

/// The user code that is due on a lane: all that is placed `on(application)`, and the destructors
/// of what detached operations owned. It is queued with the lane held, and run by an application
/// thread without it.
class continuation_queue final {
 public:
  explicit continuation_queue(lane& home) : lane_(home) {}

  // With the lane held.

  void push(runnable& ready);

  /// Returns false if it has left the queue to run.
  bool erase(runnable& withdrawn) noexcept;

  /// Takes over a pending operation, and deletes it after it completes.
  void adopt(operation& detached) noexcept { detached.follower = &excused_; }

  /// The same for one whose failure ends the job.
  void adopt_and_check(operation& detached) noexcept { detached.follower = &checked_; }

  /// From now on it takes turns with the queues of the other lanes.
  void share_turns() noexcept;

  /// Whether `run` would find work. Without the lane it is only a hint.
  [[nodiscard]] bool is_due() const noexcept { return due_.load(std::memory_order_relaxed); }

  // Without the lane.

  /// Runs continuations, unless some thread already does, and returns how many.
  int run();

  /// Deletes the detached operations that have completed.
  void sweep();

  /// Discards all that is queued, and all that this makes due.
  void discard();

 private:
  struct collector final : observer {
    collector(continuation_queue& owner, bool excuses) : queue(owner), is_excusing(excuses) {}
    void on_complete(operation& detached) noexcept override;

    continuation_queue& queue;
    bool is_excusing;
  };

  runnable* take_turn(int run_so_far);
  void update_due() noexcept;

  lane& lane_;
  std::atomic<bool> due_{false};
  std::atomic<bool> has_spent_{false};  // also a hint
  bool running_ = false;
  bool shares_turns_ = false;
  std::deque<runnable*> ready_;
  std::vector<future_base> spent_;
  collector excused_{*this, true};
  collector checked_{*this, false};
};

}  // namespace parley::detail
