#pragma once

#include <atomic>
#include <deque>
#include <vector>

#include "parley/detail/future_base.hpp"
#include "reactor/user_code.hpp"

namespace parley::detail {

/// The part of a lane that runs user code. It hands that to the executor of its placement. It
/// queues what is placed `on(application)`, and the destructors of what detached operations owned,
/// for an application thread to run without the lane.
class continuation_queue final {
 public:
  explicit continuation_queue(lane& home) : lane_(home) {}

  // With the lane held.

  /// Gives user code its turn where it was placed.
  void submit(runnable& due, placement where) noexcept {
    executor* const host = where.host();
    if (host == nullptr) return push(due);
    has_handed_on_ = true;
    &host->home == &lane_ ? host->submit(due, where.level())
                          : host->submit_from_afar(due, where.level());
  }

  /// The same for code that is placed on the application.
  void push(runnable& ready) {
    ready_.push_back(&ready);
    if (running_ || is_due()) return;
    due_.store(true, std::memory_order_relaxed);
    announce();
  }

  /// Whether user code has gone to a thread of its own since the last call.
  bool has_handed_on() noexcept { return std::exchange(has_handed_on_, false); }

  /// Placements refer to an executor without owning it, so it lives as long as the lane.
  template <class Executor>
  Executor& keep(std::unique_ptr<Executor> made) {
    return static_cast<Executor&>(*executors_.emplace_back(std::move(made)));
  }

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

  /// The same for a thread that polls this lane.
  int serve() {
    has_served_.store(true, std::memory_order_relaxed);
    return is_due() ? run() : 0;
  }

  /// Whether one has called that since the last call. It is only a hint.
  bool has_served() noexcept { return has_served_.exchange(false, std::memory_order_relaxed); }

  /// Deletes the detached operations that have completed.
  [[gnu::noinline]] void sweep();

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
  [[gnu::noinline]] void announce() noexcept;

  lane& lane_;
  std::atomic<bool> due_{false};
  std::atomic<bool> has_spent_{false};  // also a hint
  std::atomic<bool> has_served_{false};
  bool has_handed_on_ = false;
  bool running_ = false;
  bool shares_turns_ = false;
  std::deque<runnable*> ready_;
  std::vector<future_base> spent_;
  std::vector<std::unique_ptr<executor>> executors_;
  collector excused_{*this, true};
  collector checked_{*this, false};
};

}  // namespace parley::detail
