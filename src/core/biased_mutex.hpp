#pragma once

#include <atomic>
#include <mutex>

namespace parley::detail {

/// A mutex that one favoured thread takes with plain loads and stores.
///
/// A locked instruction waits for earlier stores, and after a send those are cache misses, so it
/// would cap the message rate. Here the other threads pay instead, with a `membarrier` call that
/// revokes the bias. The first thread to lock many times in a row is the favourite for good, so
/// that only one thread ever writes `favourite_inside_`.
class biased_mutex {
 public:
  /// Cheap while the process has one thread; later it waits for a kernel grace period.
  biased_mutex();

  /// Succeeds only for the favourite, while the bias stands. Release with `leave_biased`.
  bool enter_biased() noexcept {
    if (bias_.load(std::memory_order_relaxed) != this_thread()) return false;
    favourite_inside_.store(true, std::memory_order_relaxed);
    // Dekker's protocol. The revoker's membarrier supplies the fence between the store and the
    // load, so either it sees us inside, or we see the bias gone.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (bias_.load(std::memory_order_acquire) == this_thread()) [[likely]] {
      return true;
    }
    leave_biased();
    return false;
  }

  /// For the favourite, while inside: whether it may stay, since nobody else wants the mutex.
  [[nodiscard]] bool is_unwanted() const noexcept {
    return bias_.load(std::memory_order_relaxed) != nullptr;
  }

  // Releasing shows the favourite's writes to the revoker, who acquires this flag.
  void leave_biased() noexcept { favourite_inside_.store(false, std::memory_order_release); }

  /// The ordinary way in, for any thread. It revokes the bias.
  void lock() noexcept;
  bool try_lock() noexcept;

  /// `may_bias` lets a thread that has earned it skip `lock` from now on.
  void unlock(bool may_bias) noexcept;

 private:
  static const void* this_thread() noexcept { return __builtin_thread_pointer(); }
  void revoke() noexcept;

  std::atomic<const void*> bias_{nullptr};  // written only under `mutex_`
  std::atomic<bool> favourite_inside_{false};
  std::atomic<int> blocked_{0};  // threads in `lock`, to which `try_lock` gives way

  std::mutex mutex_;
  bool can_revoke_;
  const void* favourite_ = nullptr;
  const void* last_holder_ = nullptr;
  int streak_ = 0;
};

}  // namespace parley::detail
