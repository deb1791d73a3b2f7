#include "progress/rota.hpp"

#include <pthread.h>
#include <sched.h>

#include "core/short_slices.hpp"
#include "core/timespec.hpp"

namespace parley::detail {
namespace {

// The actor must look at its mailbox now and then.
constexpr duration longest_stretch = std::chrono::microseconds{200};

duration reading_of(clockid_t cpu_clock) noexcept {
  timespec used{};
  clock_gettime(cpu_clock, &used);
  return std::chrono::seconds{used.tv_sec} + duration{used.tv_nsec};
}

}  // namespace

void rota::add(lane& home, progress& policy) {
  const std::scoped_lock lock(mutex_);
  duties_.push_back({&home, &policy});
}

void rota::clear() {
  const std::scoped_lock lock(mutex_);
  duties_.clear();
}

void rota::begin_shift() {
  const std::scoped_lock lock(mutex_);
  pthread_setname_np(pthread_self(), "parley progress");
  for (duty& each : duties_) each.due = {};
  sched_setaffinity(0, cpus_.size() * sizeof cpus_[0], reinterpret_cast<cpu_set_t*>(cpus_.data()));
  ask_for_short_slices();
  pthread_getcpuclockid(pthread_self(), &thread_clock_.emplace());
}

void rota::end_shift() {
  const std::scoped_lock lock(mutex_);
  earlier_shifts_ += reading_of(CLOCK_THREAD_CPUTIME_ID);
  thread_clock_.reset();
}

counters::progress_actor rota::count() const {
  const std::scoped_lock lock(mutex_);
  counters::progress_actor counted{
      .cpu_time = earlier_shifts_ + (thread_clock_ ? reading_of(*thread_clock_) : duration{}),
      .sleeps = sleeps_.load(std::memory_order_relaxed),
      .wake_ups = wake_ups_.load(std::memory_order_relaxed)};
  for (const duty& each : duties_) counted.lanes.push_back(each.home->number());
  for (std::size_t cpu = 0; cpu < cpus_.size() * 64; ++cpu) {
    if ((cpus_[cpu / 64] >> cpu % 64 & 1U) != 0) counted.cpus.push_back(static_cast<int>(cpu));
  }
  return counted;
}

void rota::work() {
  const auto end = clock::now() + longest_stretch;
  for (;;) {
    const clock::time_point next = take_turns();
    const bool is_busy = next == clock::time_point{};
    // A lone lane that is busy has no events to wait for.
    if (!(is_busy && duties_.size() == 1) && sleep_until(next)) return;
    if (clock::now() > end) return;
  }
}

// Returns when the next is due: the clock's start for at once.
clock::time_point rota::take_turns() {
  auto next = clock::time_point::max();
  for (duty& each : duties_) {
    if (each.due == clock::time_point{} || each.due <= clock::now()) {
      const progress::nap wanted = each.policy->take_turn();
      each.due =
          wanted.limit > duration::zero() ? deadline_after(wanted.limit) : clock::time_point{};
      each.watches_lane = wanted.watches_lane;
    }
    next = std::min(next, each.due);
  }
  return next;
}

// Says whether it was interrupted.
bool rota::sleep_until(clock::time_point limit) {
  watched_.clear();
  for (const duty& each : duties_) {
    watched_.push_back({.fd = each.policy->alarm().get(), .events = POLLIN});
    watched_.push_back(
        {.fd = each.watches_lane ? each.home->descriptors().get() : -1, .events = POLLIN});
  }
  watched_.push_back({.fd = interruption_.get(), .events = POLLIN});
  const duration length = std::max(limit - clock::now(), duration::zero());
  const timespec timeout = to_timespec(length);
  if (length > duration::zero()) sleeps_.fetch_add(1, std::memory_order_relaxed);
  ppoll(watched_.data(), watched_.size(), limit == clock::time_point::max() ? nullptr : &timeout,
        nullptr);

  bool has_event = false;
  const pollfd* seen = watched_.data();
  for (duty& each : duties_) {
    const bool has_rung = seen++->revents != 0;
    const bool is_ready = seen++->revents != 0;
    if (has_rung) clear_event(each.policy->alarm());
    if (has_rung || is_ready) each.due = {};
    has_event = has_event || is_ready;
  }
  if (has_event && length > duration::zero()) wake_ups_.fetch_add(1, std::memory_order_relaxed);
  if (seen->revents != 0) clear_event(interruption_);
  return seen->revents != 0;
}

}  // namespace parley::detail
