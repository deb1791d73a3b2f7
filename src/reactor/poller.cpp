#include "reactor/poller.hpp"

#include <algorithm>

#include "base/fork.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {
namespace {

// A look at the descriptors is a system call.
constexpr duration descriptor_interval = std::chrono::microseconds{50};

}  // namespace

int poller::poll_thoroughly(std::int64_t times) {
  const int dispatched = descriptors_.dispatch();
  if (inbox_.has_rung()) {
    inbox_.deliver();
    home_.waiting().wake_sleepers();
  }
  int work = poll_all_sources(dispatched);
  while (--times > 0) work += poll_sources();
  if (work > 0) disarm();
  return work;
}

// A poll takes nanoseconds or, with a system call or a large copy, far longer. So the number of
// polls between two readings of the clock follows the time that they took.
int poller::poll_by_the_clock() {
  if (is_forked_child) refuse_forked_child();
  const auto now = clock::now();
  const duration elapsed = now - std::exchange(last_clock_reading_, now);
  clock_stride_ = elapsed > descriptor_interval
                      ? std::max(clock_stride_ / 4, 1)
                      : std::min(clock_stride_ * 2, polls_per_clock_reading);
  polls_until_clock_ = clock_stride_;
  if (!armed_ && now < next_descriptor_check_) return poll_all_sources();

  next_descriptor_check_ = now + descriptor_interval;
  disarm();
  return poll_thoroughly();
}

duration poller::arm() {
  armed_ = true;
  duration limit = event_source::no_limit;
  for (event_source* source : sources_) limit = std::min(limit, source->arm());
  // What arrived before its source was armed rings no bell.
  if (poll_all_sources() == 0 && limit > duration::zero()) return limit;
  disarm();
  return duration::zero();
}

void poller::disarm() {
  if (!std::exchange(armed_, false)) return;
  for (event_source* source : sources_) source->disarm();
}

}  // namespace parley::detail
