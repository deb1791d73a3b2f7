#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "parley/component/parameter.hpp"

namespace parley::detail {

/// Chooses between the two ways to unmapped memory of one rank on this host. A system call costs
/// the same whatever that rank does. A request costs far less while it polls, and far more while it
/// computes or has no CPU. So requests are used for as long as they save more than they wait.
class request_tuner {
 public:
  /// For an access of so many system calls and bytes. It takes the answer as the choice.
  bool prefers_kernel(std::size_t calls, std::size_t bytes) noexcept {
    const duration overhead = call_ * static_cast<std::int64_t>(calls);
    const duration cost = overhead + duration(bytes / bytes_per_nanosecond);
    // Many calls in a row cost more than even a slow answer.
    if (until_next_trial_ > duration::zero() &&
        burst_ + overhead <= std::max(slow_answer_, 4 * call_)) {
      burst_ += overhead;
      until_next_trial_ -= cost;
      return true;
    }
    saved_ += cost;
    return false;
  }

  void note_flush() noexcept { burst_ = {}; }

  /// How long all open requests have taken to be answered.
  void note_wait(duration waited) noexcept {
    const duration gain = std::exchange(saved_, {}) - waited;
    balance_ = std::min(balance_ + gain, largest_balance);
    if (balance_ >= duration::zero()) {
      if (balance_ >= largest_balance / 2) patience_ = 0;
      return;
    }
    // One slow answer may be chance. Each further one puts the next trial off for longer.
    until_next_trial_ = std::min(-balance_ * patience_, longest_pause);
    patience_ = std::clamp(2 * patience_, 1, most_patience);
    slow_answer_ = waited;
    balance_ = 2 * call_;  // a trial lasts until a peer that is in a system call has come back
  }

  /// Whether to time the next system call.
  bool wants_timing(std::size_t bytes) noexcept {
    return bytes <= longest_timed && calls_++ % 8 == 0;
  }

  void note_call(std::size_t bytes, duration taken) noexcept {
    call_ =
        std::clamp(taken - duration(bytes / bytes_per_nanosecond), call_ * 3 / 4, call_ * 3 / 2);
    call_ = std::max(call_, shortest_call);
  }

 private:
  static constexpr std::size_t bytes_per_nanosecond = 10;  // of the kernel's copy
  static constexpr std::size_t longest_timed = std::size_t{16} << 10U;
  static constexpr duration shortest_call = std::chrono::nanoseconds{100};
  static constexpr duration largest_balance = std::chrono::microseconds{100};
  static constexpr duration longest_pause = std::chrono::milliseconds{100};
  static constexpr int most_patience = 128;

  duration call_ = std::chrono::microseconds{1};
  duration until_next_trial_ = std::chrono::microseconds{10};  // of time in system calls
  duration slow_answer_ = std::chrono::microseconds{10};
  duration burst_{};  // since the last flush
  duration saved_{};  // by the open requests
  duration balance_{};
  int patience_ = 0;
  unsigned calls_ = 0;
};

}  // namespace parley::detail
