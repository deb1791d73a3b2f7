#pragma once

#include <atomic>

#include "memory/cuda/module/releaser.hpp"
#include "parley/component/control.hpp"
#include "parley/component/parameter.hpp"

namespace parley::detail::cuda_module {

/// Ends the job when the driver has blocked a lane for good: the program is in a call that waits
/// for a stream, which waits for that lane. Letting the stream go on would give it wrong data.
class stall_watch {
 public:
  /// A lane's time in the driver. The counts order nothing.
  class visit {
   public:
    explicit visit(stall_watch& watch) noexcept : watch_(watch) {
      watch_.begun_.fetch_add(1, std::memory_order_relaxed);
    }
    visit(const visit&) = delete;
    visit& operator=(const visit&) = delete;
    ~visit() { watch_.ended_.fetch_add(1, std::memory_order_relaxed); }

   private:
    stall_watch& watch_;
  };

  /// `releases` is paused for as long as a stream waits.
  stall_watch(control& plane, duration patience, const releaser& releases)
      : plane_(plane), patience_(patience), releases_(releases) {}
  stall_watch(const stall_watch&) = delete;
  stall_watch& operator=(const stall_watch&) = delete;
  ~stall_watch();

  /// Before the first stream waits. Any thread may call it, any number of times.
  void start();

 private:
  void watch();

  control& plane_;
  duration patience_;
  const releaser& releases_;
  std::atomic<std::uint64_t> begun_{0};
  std::atomic<std::uint64_t> ended_{0};
  std::mutex mutex_;  // guards the rest
  std::condition_variable stopped_;
  bool is_stopped_ = false;
  std::thread thread_;
};

}  // namespace parley::detail::cuda_module
