#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace parley::detail {

/// Where a pool's idle workers sleep.
class event_count {
 public:
  /// Sleeps until it is woken, unless `has_work()`.
  ///
  /// A spawn pays for no fence, so it may miss a sleeper who misses its task. The sleeper looks
  /// again after a nap, by when the task is long visible and so is the sleeper.
  template <class Predicate>
  void sleep(Predicate has_work) {
    std::unique_lock lock(mutex_);
    sleepers_.fetch_add(1);
    // No wake-up can be meant for this worker yet, and to take another's would leave that asleep.
    if (has_work()) {
      sleepers_.fetch_sub(1, std::memory_order_relaxed);
      return;
    }
    const auto is_woken = [this] { return wake_ups_ > 0; };
    if (!bell_.wait_for(lock, std::chrono::milliseconds{1}, is_woken) && !has_work()) {
      bell_.wait(lock, is_woken);
    }
    if (is_woken()) {
      --wake_ups_;
    } else {
      sleepers_.fetch_sub(1, std::memory_order_relaxed);
    }
  }

  void wake_one() noexcept {
    if (sleepers_.load(std::memory_order_relaxed) > 0) wake(1);
  }

  [[gnu::noinline]] void wake(int most) noexcept {
    {
      const std::scoped_lock lock(mutex_);
      const int count = std::min(most, sleepers_.load(std::memory_order_relaxed));
      sleepers_.fetch_sub(count, std::memory_order_relaxed);
      wake_ups_ += count;
    }
    most == 1 ? bell_.notify_one() : bell_.notify_all();
  }

 private:
  std::atomic<int> sleepers_{0};  // less those who are being woken; written under the mutex
  int wake_ups_ = 0;
  std::mutex mutex_;
  std::condition_variable bell_;
};

}  // namespace parley::detail
