#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "parley/component/parameter.hpp"

namespace parley::detail {

/// Finds how long a lane's waits take, although reading the clock would slow a short one.
///
/// A long wait reads the clock anyway, and reports the time between its first and last reading. For
/// the rest, some waits are timed whole and stand for those that were not. Any thread may use this.
/// It orders nothing, and racing updates of the countdowns may be lost.
class wait_timer {
 public:
  /// The histogram gets one in so many waits, or none for 0. Call it before the first.
  void sample(std::int64_t one_in) noexcept;

  /// Call it once for each wait. If it says so, time that and call `add_timed`.
  bool is_due() noexcept {
    const std::int64_t left = until_timing_.load(std::memory_order_relaxed);
    if (left <= 0) return true;
    until_timing_.store(left - 1, std::memory_order_relaxed);
    return false;
  }

  void add_measured(duration part) noexcept {
    total_.fetch_add(part.count(), std::memory_order_relaxed);
  }

  /// `measured` is what it has given to `add_measured`.
  void add_timed(clock::time_point start, clock::time_point end, duration measured,
                 bool has_ended) noexcept;

  [[nodiscard]] duration total() const noexcept {
    return duration(total_.load(std::memory_order_relaxed));
  }

  /// The sampled waits whose nanoseconds have that bit width.
  [[nodiscard]] std::uint64_t waits_of_width(std::size_t width) const noexcept {
    return histogram_[width].load(std::memory_order_relaxed);
  }

 private:
  std::atomic<std::int64_t> until_timing_{INT64_MAX};
  std::int64_t one_in_ = 0;
  std::atomic<std::int64_t> until_sample_{0};
  std::atomic<std::int64_t> skipped_{0};  // before the next that is timed
  std::atomic<std::int64_t> to_time_in_a_row_{0};
  std::atomic<clock::time_point> last_end_{};
  std::atomic<duration::rep> total_{0};
  std::array<std::atomic<std::uint64_t>, 64> histogram_{};
};

}  // namespace parley::detail
