#include "reactor/alarms.hpp"

#include <sys/timerfd.h>

#include "base/timespec.hpp"

namespace parley::detail {

clock::time_point deadline_after(std::chrono::duration<double> patience) {
  constexpr auto for_ever = std::chrono::years(100);  // and the clock cannot overflow
  if (!(patience > duration::zero())) return clock::now();
  return patience < for_ever ? clock::now() + std::chrono::ceil<duration>(patience)
                             : clock::time_point::max();
}

// A removed entry leaves the timer wound, so a time limit that is met costs no system call.
alarms::entry alarms::set(clock::time_point when, listener& told) {
  if (!timer_) {
    timer_ =
        descriptor{checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd")};
    descriptors_.watch(timer_.get(), *this);
  }
  if (when < wound_to_) wind(when);
  return waiting_.emplace(when, &told);
}

void alarms::on_ready(std::uint32_t /*epoll_events*/) {
  ring_until(clock::now(), {});
  wind(waiting_.empty() ? clock::time_point::max() : waiting_.begin()->first);
}

void alarms::ring_until(clock::time_point limit, errc cause) noexcept {
  while (!waiting_.empty() && waiting_.begin()->first <= limit) {
    waiting_.extract(waiting_.begin()).mapped()->on_alarm(cause);
  }
}

// Setting the timer also takes away its event.
void alarms::wind(clock::time_point when) noexcept {
  wound_to_ = when;
  itimerspec once{};
  if (when != clock::time_point::max()) once.it_value = to_timespec(when.time_since_epoch());
  timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &once, nullptr);
}

}  // namespace parley::detail
