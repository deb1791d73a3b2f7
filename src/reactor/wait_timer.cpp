#include "reactor/wait_timer.hpp"

#include <algorithm>
#include <bit>

namespace parley::detail {
namespace {

// A wait that copies much within one poll reads no clock. A few of those would give a poor sample,
// so after one of them all waits are timed for a while, and so are a program's first.
constexpr duration long_unmeasured = std::chrono::microseconds{200};
constexpr std::int64_t timed_in_a_row = 32;

}  // namespace

void wait_timer::sample(std::int64_t one_in) noexcept {
  one_in_ = one_in;
  to_time_in_a_row_ = timed_in_a_row;
  until_timing_ = one_in > 0 ? 0 : INT64_MAX;
}

void wait_timer::add_timed(clock::time_point start, clock::time_point end, duration measured,
                           bool has_ended) noexcept {
  constexpr auto relaxed = std::memory_order_relaxed;
  const std::int64_t skipped = skipped_.load(relaxed);
  const duration rest = end - start - measured;
  // A thread that lost its CPU in this wait must not make up more time than has passed.
  const duration since_last = std::max(start - last_end_.load(relaxed), duration::zero());
  add_measured(rest + std::min(rest * skipped, since_last));
  last_end_.store(end, relaxed);

  std::int64_t until_sample = until_sample_.load(relaxed) - skipped - 1;
  if (until_sample < 0) {
    until_sample = one_in_ - 1;
    const auto nanoseconds = static_cast<std::uint64_t>(duration(end - start).count());
    if (has_ended) histogram_[std::bit_width(nanoseconds)].fetch_add(1, relaxed);
  }
  const std::int64_t in_a_row =
      rest > long_unmeasured ? timed_in_a_row
                             : std::max<std::int64_t>(to_time_in_a_row_.load(relaxed) - 1, 0);
  const std::int64_t to_skip = in_a_row > 0 ? 0 : until_sample;
  to_time_in_a_row_.store(in_a_row, relaxed);
  until_sample_.store(until_sample, relaxed);
  skipped_.store(to_skip, relaxed);
  until_timing_.store(to_skip, relaxed);
}

}  // namespace parley::detail
