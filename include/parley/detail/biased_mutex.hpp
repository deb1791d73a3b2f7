#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

namespace parley::detail {

/// A mutex that one favoured thread takes with plain loads and stores.
///
/// A locked instruction waits for earlier stores, and after a send those are cache misses, so it
/// would cap the message rate. Here the other threads pay instead, with a `membarrier` call that
/// revokes the bias. A thread earns the bias by locking many times in a row.
class biased_mutex {
 public:
  /// Says whether one thread is inside. A thread keeps its flag for good, since it may still write
  /// there after it has lost the bias.
  using thread_flag = std::atomic<bool>;

  /// Cheap while the process has one thread; later it waits for a kernel grace period.
  biased_mutex();

  /// Null unless the caller is the favourite, and the bias stands. Release with `leave_biased`.
  [[gnu::always_inline]] thread_flag* enter_biased() noexcept {
    const std::uintptr_t bias = bias_.load(std::memory_order_relaxed);
    const std::uintptr_t number = bias - this_thread();
    if (number >= flag_count) [[unlikely]] {
      return nullptr;
    }
    thread_flag& own = flags_[number];
    own.store(true, std::memory_order_relaxed);
    // Dekker's protocol. The revoker's membarrier supplies the fence between the store and the
    // load, so either it sees us inside, or we see the bias gone.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (bias_.load(std::memory_order_acquire) == bias) [[likely]] {
      return &own;
    }
    leave_biased(own);
    return nullptr;
  }

  /// For the favourite, while inside: whether it may stay, since nobody else wants the mutex.
  [[nodiscard]] bool is_unwanted() const noexcept {
    return bias_.load(std::memory_order_relaxed) != 0;
  }

  // Releasing shows the favourite's writes to the revoker, who acquires the flag.
  static void leave_biased(thread_flag& own) noexcept {
    own.store(false, std::memory_order_release);
  }

  /// The ordinary way in, for any thread. It revokes the bias.
  void lock() noexcept;
  bool try_lock() noexcept;

  /// `may_bias` lets a thread that has earned it skip `lock` from now on.
  void unlock(bool may_bias) noexcept;

  /// Holds it for a scope, in whichever way it can. Null holds nothing.
  class guard {
   public:
    [[gnu::always_inline]] explicit guard(biased_mutex* wanted) noexcept : held_(wanted) {
      if (held_ != nullptr && (inside_ = held_->enter_biased()) == nullptr) held_->lock();
    }
    guard(const guard&) = delete;
    guard& operator=(const guard&) = delete;
    [[gnu::always_inline]] ~guard() {
      if (held_ != nullptr) inside_ != nullptr ? leave_biased(*inside_) : held_->unlock(true);
    }

   private:
    biased_mutex* held_;
    thread_flag* inside_ = nullptr;
  };

 private:
  // Two threads' pointers are further apart than this. Threads that come later get no bias.
  static constexpr std::uintptr_t flag_count = 48;

  static std::uintptr_t this_thread() noexcept {
    return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
  }

  void revoke() noexcept;
  void favour_this_thread() noexcept;

  std::atomic<std::uintptr_t> bias_{
      0};  // the favourite plus its flag's number; written under `mutex_`
  std::array<thread_flag, flag_count> flags_{};
  std::atomic<int> blocked_{0};  // threads in `lock`, to which `try_lock` gives way

  std::mutex mutex_;
  bool can_revoke_;
  thread_flag* last_favourite_ = flags_.data();
  std::uintptr_t last_holder_ = 0;
  int streak_ = 0;
  std::array<std::uintptr_t, flag_count> flag_owners_{};
};

}  // namespace parley::detail
