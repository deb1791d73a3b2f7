#include "reactor/waiter.hpp"

#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>

#include "base/timespec.hpp"
#include "reactor/lane_set.hpp"
#include "reactor/traced_wait.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

constexpr int longest_busy_poll = 256;  // polls, which outlast a round trip within a host

// A look at another lane takes a cache line from its thread.
constexpr unsigned waits_per_help = 16;

// How long a sleeper relies on another thread that was polling.
constexpr duration trust_in_others = 1ms;

// Few waits last this long, so what a review sends costs a healthy job nothing.
constexpr duration long_wait = 2s;

// An answer that takes longer than these comes from a distant core. Polling that without a pause
// takes the cache line back from the writer before it has written.
constexpr int polls_without_pause = 16;

// A switch to another process and back takes longer than this.
constexpr duration longest_idle_yield = 1500ns;
constexpr int idle_yields_before_busy_polls = 32;

void pause_briefly() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t unchanged, duration limit) noexcept {
  const timespec timeout = to_timespec(limit);
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, unchanged, &timeout);
}

}  // namespace

struct waiter::timed_wait {
  traced_wait span;
  duration measured{};
};

/// Counts the time from a wait's first reading of the clock to its last.
class waiter::clock_readings {
 public:
  clock_readings(wait_timer& timer, timed_wait* timed) noexcept : timer_(timer), timed_(timed) {}
  clock_readings(const clock_readings&) = delete;
  clock_readings& operator=(const clock_readings&) = delete;

  ~clock_readings() {
    if (last_ == first_) return;
    timer_.add_measured(last_ - first_);
    if (timed_ != nullptr) timed_->measured = last_ - first_;
  }

  clock::time_point take() noexcept {
    last_ = clock::now();
    if (first_ == clock::time_point{}) first_ = last_;
    return last_;
  }

 private:
  wait_timer& timer_;
  timed_wait* timed_;
  clock::time_point first_;
  clock::time_point last_;
};

void waiter::set_policy(wait_policy policy) noexcept {
  spin_.store(policy.spin, std::memory_order_relaxed);
  yield_.store(policy.yield, std::memory_order_relaxed);
  has_one_cpu_.store(policy.has_one_cpu, std::memory_order_relaxed);
  busy_poll_length_.store(policy.spin > duration::zero() ? longest_busy_poll : 1,
                          std::memory_order_relaxed);
}

inline std::uint64_t waiter::application_polls() const noexcept {
  return home_.polling().application_polls();
}

// It counts even if the lane is taken, so that a progress actor that has it steps back.
template <class Poll>
[[gnu::always_inline]] inline int waiter::poll_for_application(Poll poll) {
  poller& sources = home_.polling();
  sources.count_application_poll();
  const lane::guard held(home_, lane::guard::if_free{});
  return held ? poll(sources) : 0;
}

inline int waiter::poll_in_a_loop(bool mind_descriptors) {
  return poll_for_application([=](poller& sources) {
    return mind_descriptors || sources.is_armed() ? sources.poll_by_the_clock()
                                                  : sources.poll_briefly();
  });
}

inline int waiter::run_user_code(user_code continuations) {
  return continuations == user_code::runs ? home_.continuations().serve() : 0;
}

int waiter::progress(user_code continuations) {
  const int work = poll_for_application([](poller& sources) { return sources.poll_once(); });
  return work + follow_up(continuations);
}

int waiter::follow_up(user_code continuations) {
  const int work = run_user_code(continuations);
  return home_.siblings().has_several() ? work + home_.siblings().help_others(home_, continuations)
                                        : work;
}

int waiter::poll_briefly() { return poll_in_a_loop(false); }

// The shortest way from a packet's arrival to its reader, with the lock taken only once.
inline bool waiter::busy_poll(const operation& awaited) {
  biased_mutex::thread_flag* const inside = home_.mutex_.enter_biased();
  if (inside == nullptr) return false;
  poller& sources = home_.polling();
  sources.count_application_poll();
  if (sources.is_armed()) sources.expire();
  const int length = busy_poll_length_.load(std::memory_order_relaxed);
  for (int count = 0; count < length && home_.mutex_.is_unwanted(); ++count) {
    const int work = sources.poll_briefly();
    if (work != 0) {
      if (awaited.done() || home_.continuations().is_due()) break;
      sources.expire();  // it may have been a long copy
    } else if (count >= polls_without_pause) {
      pause_briefly();
    }
  }
  biased_mutex::leave_biased(*inside);
  return awaited.done();
}

// A thread whose waits are all short would otherwise never look at another lane.
void waiter::help_now_and_then(user_code continuations) {
  const unsigned waits = waits_begun_.load(std::memory_order_relaxed) + 1;
  waits_begun_.store(waits, std::memory_order_relaxed);
  if (waits % waits_per_help == 0) home_.siblings().help_others(home_, continuations);
}

// Inlined, as a call here shows in the latency between near cores.
[[gnu::always_inline]] inline bool waiter::wait_untimed(operation& awaited, user_code continuations,
                                                        clock::time_point deadline,
                                                        timed_wait* timed) {
  if (home_.siblings().has_several()) [[unlikely]] {
    help_now_and_then(continuations);
    if (awaited.done()) return true;
  }
  if (deadline == clock::time_point::max() && !home_.continuations().is_due() &&
      busy_poll(awaited)) {
    return true;
  }
  return wait_patiently(awaited, continuations, deadline, timed);
}

bool waiter::wait(operation& awaited, user_code continuations, clock::time_point deadline) {
  if (timer_.is_due()) [[unlikely]] {
    return wait_timed(awaited, continuations, deadline);
  }
  return wait_untimed(awaited, continuations, deadline, nullptr);
}

bool waiter::wait_timed(operation& awaited, user_code continuations, clock::time_point deadline) {
  const auto start = clock::now();
  timed_wait timed;
  if (trace::is_on()) timed.span.renew(awaited, start);
  const bool has_ended = wait_untimed(awaited, continuations, deadline, &timed);
  const auto end = clock::now();
  timed.span.end(end);
  timer_.add_timed(start, end, timed.measured, has_ended);
  return has_ended;
}

bool waiter::wait_patiently(operation& awaited, user_code continuations, clock::time_point deadline,
                            timed_wait* timed) {
  clock_readings readings(timer_, timed);
  const bool has_deadline = deadline != clock::time_point::max();
  bool spinning = policy().spin > duration::zero();
  bool worked = true;
  bool has_news = true;
  clock::time_point last_work;
  auto next_review = clock::time_point::max();
  // A prompt peer would end each wait before its first yield, and so keep the busy polls off.
  if (const int idle = idle_yields_.load(std::memory_order_relaxed);
      !spinning && !has_deadline && idle > 0 && idle < idle_yields_before_busy_polls) {
    yield_cpu(clock::now(), policy());
  }
  std::uint64_t own_polls = application_polls();  // what the count would be with no other thread
  for (std::uint64_t round = 1;; ++round) {
    int work = poll_in_a_loop(!spinning);
    ++own_polls;
    if (awaited.done()) return true;
    const bool looks_around = !spinning || has_deadline || round % polls_per_clock_reading == 0;
    int ran = run_user_code(continuations);
    if (looks_around && home_.siblings().has_several())
      ran += home_.siblings().help_others(home_, continuations);
    if (ran > 0) {
      if (trace::is_on() && timed != nullptr) timed->span.renew(awaited, clock::now());
      work += ran;
      own_polls = application_polls();
    }
    worked |= work > 0;
    has_news |= work > 0;
    if (owes_cpu_.load(std::memory_order_relaxed) && !awaited.done()) [[unlikely]] {
      owes_cpu_.store(false, std::memory_order_relaxed);
      sched_yield();
    }
    if (!looks_around) continue;

    const auto now = readings.take();
    if (now >= deadline) return awaited.done();
    if (now >= next_review) [[unlikely]] {
      next_review = clock::time_point::max();
      for (lane* each : home_.siblings().all()) each->waiting().review_long_wait(awaited);
      if (repeats_review_.load(std::memory_order_relaxed)) {
        for (lane* each : home_.siblings().all()) each->waiting().review_long_wait(awaited);
      }
      // Other threads may be taking in the news.
      has_news |= spinning || home_.siblings().has_several();
      has_news |= repeats_review_.exchange(false, std::memory_order_relaxed);
    }
    if (std::exchange(has_news, false)) next_review = std::min(next_review, now + long_wait);
    if (std::exchange(worked, false)) last_work = now;
    const duration idle = now - last_work;
    const wait_policy manner = policy();
    // Only one waiter steps aside, or two could each rely on the other.
    const std::uint64_t polls_seen = std::exchange(own_polls, application_polls());
    const bool is_in_the_way = manner.has_one_cpu && polls_seen != own_polls &&
                               followers_.load(std::memory_order_relaxed) == 0;
    spinning = idle < manner.spin;
    if (!is_in_the_way && (spinning || work > 0)) continue;
    if (!is_in_the_way && idle < manner.spin + manner.yield) {
      yield_cpu(now, manner);
      if (manner.has_one_cpu) readings.take();  // another rank may have had a long turn
    } else {
      has_news = rest(awaited, continuations, std::min(deadline, next_review),
                      is_in_the_way ? polls_seen : own_polls);
      readings.take();
      if (awaited.done()) return true;
      worked = has_news || !home_.siblings().needs_visits();
      own_polls = application_polls();
    }
  }
}

// A host may have more ranks than CPUs, and yet so few awake that each has one. Then nobody takes
// the CPU that is offered, and a wait may begin with a busy poll as it does where there is room.
void waiter::yield_cpu(clock::time_point now, const wait_policy& manner) {
  sched_yield();
  if (manner.spin > duration::zero()) return;
  const bool was_taken = clock::now() - now > longest_idle_yield;
  const int count = was_taken ? 0
                              : std::min(idle_yields_.load(std::memory_order_relaxed) + 1,
                                         idle_yields_before_busy_polls);
  idle_yields_.store(count, std::memory_order_relaxed);
  busy_poll_length_.store(count == idle_yields_before_busy_polls ? longest_busy_poll : 1,
                          std::memory_order_relaxed);
}

void waiter::review_long_wait(const operation& awaited) {
  const lane::guard held(home_);
  if (long_wait_ && !awaited.done()) long_wait_(awaited);
}

bool waiter::has_user_code() const noexcept {
  return home_.siblings().has_several() ? home_.siblings().has_user_code()
                                        : home_.continuations().is_due();
}

// Sleeps until there is a reason to poll again, and says whether it found work. It locks without
// `guard`, since merely looking must not wake the leader.
bool waiter::rest(operation& awaited, user_code continuations, clock::time_point deadline,
                  std::uint64_t polls_seen) {
  const bool runs_code = continuations == user_code::runs;
  const lane_set::sleeper announced(home_, runs_code);
  home_.mutex_.lock();
  home_.note_owner();
  awaited.awaited = true;
  bool has_worked = false;
  while (!has_worked && !awaited.done() && !(runs_code && has_user_code())) {
    if (home_.siblings().needs_visits())
      deadline = std::min(deadline, clock::now() + lane_set::longest_nap);
    const duration left = deadline - clock::now();
    if (left <= duration::zero()) break;
    const std::uint64_t polls = application_polls();
    const bool others_poll = std::exchange(polls_seen, polls) != polls;
    if (has_leader_) {
      const std::uint32_t epoch = begin_following();
      sleep_on(wake_epoch_, epoch, left);
      stop_following(epoch);
    } else if (others_poll) {
      follow_pollers(deadline, polls_seen);
    } else {
      has_worked = lead(left);
    }
  }
  // This thread may have been the one that a parked progress actor relied on.
  if (!has_leader_) home_.note_use();
  home_.unlock_unbiased(true);
  return has_worked;
}

// Sleeps on the descriptors, without the lock, and says whether there was work.
bool waiter::lead(duration limit) {
  limit = std::min(limit, home_.polling().arm());
  if (limit == duration::zero()) return true;
  has_leader_ = true;
  ++counts_.sleeps;
  home_.mutex_.unlock(false);

  std::array<pollfd, 2> watched{{{.fd = home_.descriptors().get(), .events = POLLIN},
                                 {.fd = leader_bell_.get(), .events = POLLIN}}};
  const timespec timeout = to_timespec(limit);
  const bool was_woken = ppoll(watched.data(), watched.size(), &timeout, nullptr) > 0;

  home_.mutex_.lock();
  home_.note_owner();
  counts_.wake_ups += was_woken ? 1 : 0;
  has_leader_ = false;
  if (std::exchange(leader_woken_, false)) clear_event(leader_bell_);
  wake_followers();  // one of them may have to take over
  return home_.polling().poll_thoroughly() > 0;
}

std::uint32_t waiter::begin_following() {
  const std::uint32_t epoch = wake_epoch_.load(std::memory_order_relaxed);
  ++followers_;
  ++counts_.sleeps;
  home_.mutex_.unlock(false);
  return epoch;
}

// It checks on the others without the lock, which would cost them their bias.
void waiter::follow_pollers(clock::time_point deadline, std::uint64_t& polls_seen) {
  const std::uint32_t epoch = begin_following();
  for (duration left = deadline - clock::now(); left > duration::zero();
       left = deadline - clock::now()) {
    sleep_on(wake_epoch_, epoch, std::min(left, trust_in_others));
    if (wake_epoch_.load(std::memory_order_relaxed) != epoch) break;
    const std::uint64_t polls = application_polls();
    if (std::exchange(polls_seen, polls) == polls) break;
  }
  stop_following(epoch);
}

void waiter::stop_following(std::uint32_t epoch) {
  home_.mutex_.lock();
  home_.note_owner();
  --followers_;
  counts_.wake_ups += wake_epoch_.load(std::memory_order_relaxed) != epoch ? 1 : 0;
}

void waiter::wake_followers() noexcept {
  if (followers_ == 0) return;
  wake_epoch_.fetch_add(1, std::memory_order_relaxed);
  syscall(SYS_futex, &wake_epoch_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void waiter::wake_sleepers() noexcept {
  if (has_leader_ && !std::exchange(leader_woken_, true)) raise_event(leader_bell_);
  wake_followers();
}

}  // namespace parley::detail
