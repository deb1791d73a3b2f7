#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "reactor/lane.hpp"

namespace parley::detail {

/// Counts the tasks and coroutines of one group on this rank, on any thread and without the lane.
/// It deletes itself after its owner and the last of them.
class activity {
 public:
  struct disown {
    void operator()(activity* owned) const noexcept { owned->subtract(owner_flag); }
  };
  using handle = std::unique_ptr<activity, disown>;

  static handle make(lane& home) { return handle(new activity(home)); }

  /// What a holder does before it lets go is ordered by `release`, so this needs no ordering.
  void retain() noexcept {
    if (reserve.scope == this && reserve.holds > 1) {
      --reserve.holds;
    } else {
      state_.fetch_add(1, std::memory_order_relaxed);
    }
  }

  /// Holds it for this thread, unless it does already. Until `close_reserve`, the holds that the
  /// thread releases stay in its *reserve* for its next `retain`, with no locked instruction.
  void open_reserve() noexcept {
    if (reserve.scope == this) return;
    retain();
    reserve = {this, 1};
  }

  /// Releases all of the reserve, if there is one. Without the lane.
  void close_reserve() noexcept;

  /// Whether the watcher waits for nothing but this thread's reserve. It is only a hint.
  [[nodiscard]] bool awaits_reserve() const noexcept {
    return (state_.load(std::memory_order_relaxed) & ~owner_flag) == (watched_flag | reserve.holds);
  }

  [[nodiscard]] lane& home() const noexcept { return home_; }

  /// Without the lane.
  void release() noexcept;

  /// Some of the work has failed because of a lost rank. Call it before letting go.
  void note_lost_work() noexcept { has_lost_work_.store(true, std::memory_order_relaxed); }

  // With the lane held.

  /// Whether that has happened since the last call. `is_idle` has acquired it.
  [[nodiscard]] bool take_lost_work() noexcept {
    return has_lost_work_.exchange(false, std::memory_order_relaxed);
  }

  void release_with_lane() noexcept;

  /// Acquires the work of all who have let go.
  [[nodiscard]] bool is_idle() const noexcept {
    return (state_.load(std::memory_order_acquire) & count_mask) == 0;
  }

  /// Calls `notify`, with the lane held, whenever the count falls to zero. Null ends that, which
  /// the owner must do before it lets go.
  void watch(std::function<void()> notify);

 private:
  // The flags share the count's word, so that one atomic step sees all three.
  static constexpr std::uint64_t owner_flag = std::uint64_t{1} << 63U;
  static constexpr std::uint64_t watched_flag = std::uint64_t{1} << 62U;
  static constexpr std::uint64_t count_mask = watched_flag - 1;

  struct thread_reserve {
    activity* scope;
    std::uint64_t holds;
  };
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local thread_reserve reserve{};

  explicit activity(lane& home) : home_(home) {}
  std::uint64_t subtract(std::uint64_t amount) noexcept;

  std::atomic<std::uint64_t> state_{owner_flag};
  std::atomic<bool> has_lost_work_{false};
  lane& home_;
  std::function<void()> notify_;
};

}  // namespace parley::detail
