#include "progress/loop.hpp"

#include <pthread.h>
#include <sched.h>

#include "base/short_slices.hpp"
#include "base/threads.hpp"
#include "base/timespec.hpp"

namespace parley::detail {

void progress_loop::adopt_thread() {
  note_own_thread();
  pthread_setname_np(pthread_self(), "parley progress");
  sched_setaffinity(0, cpus_.size() * sizeof cpus_[0], reinterpret_cast<cpu_set_t*>(cpus_.data()));
  ask_for_short_slices();
}

void progress_loop::set_policy(lane& home, std::shared_ptr<progress> policy) {
  *std::ranges::find(lanes_, &home, &driven_lane::home) = {&home, std::move(policy)};
}

void progress_loop::remove(lane& home) {
  std::erase_if(lanes_, [&](const driven_lane& each) { return each.home == &home; });
}

void progress_loop::resume() noexcept {
  is_paused_ = false;
  for (driven_lane& each : lanes_) each.due = {};
}

counters::progress_actor progress_loop::count() const {
  counters::progress_actor counted{.cpu_time = used_time(CLOCK_THREAD_CPUTIME_ID),
                                   .sleeps = sleeps_,
                                   .wake_ups = wake_ups_,
                                   .done = done_};
  for (const driven_lane& each : lanes_) counted.lanes.push_back(each.home->number());
  for (std::size_t cpu = 0; cpu < cpus_.size() * 64; ++cpu) {
    if ((cpus_[cpu / 64] >> cpu % 64 & 1U) != 0) counted.cpus.push_back(static_cast<int>(cpu));
  }
  return counted;
}

// The flag saves a busy loop the system call. Whoever clears it acquires the message.
void progress_loop::ring() noexcept {
  has_rung_.store(true, std::memory_order_release);
  raise_event(bell_);
}

void progress_loop::work() {
  do {
    const clock::time_point next = take_turns();
    // A lone lane that is busy has no events to wait for.
    if (next != clock::time_point{} || lanes_.size() > 1) sleep_until(next);
  } while (!has_rung_.load(std::memory_order_relaxed));
  has_rung_.exchange(false, std::memory_order_acquire);
}

// Returns when the next is due: the clock's start for at once.
clock::time_point progress_loop::take_turns() {
  auto next = clock::time_point::max();
  for (driven_lane& each : lanes_) {
    const bool is_wanted = each.wanted != clock::time_point::max() && each.wanted <= clock::now();
    if (is_wanted) each.wanted = clock::time_point::max();
    if (is_wanted || each.due == clock::time_point{} || each.due <= clock::now()) {
      const counters::work before = each.home->counts().background;
      const progress::nap wanted = each.policy->take_turn();
      add_work(done_, before, each.home->counts().background);
      each.due =
          wanted.limit > duration::zero() ? deadline_after(wanted.limit) : clock::time_point{};
      each.watches_lane = wanted.watches_lane;
    }
    next = std::min({next, each.due, each.wanted});
  }
  return next;
}

void progress_loop::sleep_until(clock::time_point limit) {
  watched_.clear();
  for (const driven_lane& each : lanes_) {
    each.home->polling().set_watched(each.watches_lane);
    watched_.push_back({.fd = each.policy->alarm().get(), .events = POLLIN});
    watched_.push_back(
        {.fd = each.watches_lane ? each.home->descriptors().get() : -1, .events = POLLIN});
  }
  watched_.push_back({.fd = bell_.get(), .events = POLLIN});
  const duration length = std::max(limit - clock::now(), duration::zero());
  const timespec timeout = to_timespec(length);
  if (length > duration::zero()) ++sleeps_;
  ppoll(watched_.data(), watched_.size(), limit == clock::time_point::max() ? nullptr : &timeout,
        nullptr);

  bool has_event = false;
  const pollfd* seen = watched_.data();
  for (driven_lane& each : lanes_) {
    const bool has_rung = seen++->revents != 0;
    const bool is_ready = seen++->revents != 0;
    each.home->polling().set_watched(false);
    if (has_rung) {
      clear_event(each.policy->alarm());
      each.wanted = each.policy->wanted_turn();
    }
    if (is_ready) each.due = {};
    has_event = has_event || is_ready;
  }
  if (has_event && length > duration::zero()) ++wake_ups_;
  if (seen->revents != 0) clear_event(bell_);
}

}  // namespace parley::detail
