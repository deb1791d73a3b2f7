#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "reactor/lane.hpp"

namespace parley::detail {

/// Runs work in order, one piece at a time, wherever it is placed. Whoever is *inside* has acquired
/// all that those before it did. Its mutex is taken after the lane.
class strand final : public executor,
                     public std::enable_shared_from_this<strand>,
                     private runnable {
 public:
  strand(lane& owner, placement where) noexcept : executor(owner), where_(where) {}

  void submit(runnable& due, priority level) noexcept override;

  [[nodiscard]] placement where() const noexcept { return where_; }

  // The rest is for callers without the lane.

  void push(runnable& due);

  /// Fails if that would pass other work.
  [[nodiscard]] bool try_enter() noexcept {
    unsigned idle = 0;
    return state_.compare_exchange_strong(idle, occupied, std::memory_order_acquire);
  }

  /// Waits for the piece that is running, and passes those that are queued.
  void enter();

  void leave() noexcept {
    unsigned alone = occupied;
    if (!state_.compare_exchange_strong(alone, 0, std::memory_order_release)) leave_slowly();
  }

  /// While it is paused, nothing that is queued starts.
  void set_paused(bool is_paused);

  /// Notes that the calling thread runs a strand's work.
  class occupant {
   public:
    explicit occupant(const strand& entered) noexcept : entered_(entered) {}
    occupant(const occupant&) = delete;
    occupant& operator=(const occupant&) = delete;
    ~occupant() { innermost = outer_; }

    /// Null if there is none.
    static const strand* current() noexcept {
      return innermost != nullptr ? &innermost->entered_ : nullptr;
    }

   private:
    [[gnu::tls_model(
        "initial-exec")]] static inline constinit thread_local const occupant* innermost = nullptr;

    const strand& entered_;
    const occupant* outer_ = std::exchange(innermost, this);
  };

 private:
  static constexpr unsigned occupied = 1;
  static constexpr unsigned wanted = 2;  // by the queue or by `enter`; it changes under the mutex

  void run() noexcept override { take_turn(&runnable::run); }
  void discard() noexcept override { take_turn(&runnable::discard); }
  void take_turn(void (runnable::*step)() noexcept) noexcept;
  void leave_slowly() noexcept;
  void schedule() noexcept;

  // With the mutex held.
  [[nodiscard]] bool add(runnable& due);
  [[nodiscard]] bool claim_turn() noexcept;

  placement where_;
  std::atomic<unsigned> state_{0};
  std::mutex mutex_;  // guards the rest
  std::condition_variable left_;
  std::vector<runnable*> queue_;
  std::shared_ptr<strand> scheduled_;  // itself, while it waits for a turn
  int entering_ = 0;
  bool is_paused_ = false;
};

}  // namespace parley::detail
