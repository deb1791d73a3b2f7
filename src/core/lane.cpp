#include "parley/component/lane.hpp"

#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include "core/event.hpp"
#include "core/fork.hpp"
#include "core/lane_set.hpp"
#include "core/timespec.hpp"
#include "trace/recorder.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

// A look at the descriptors is a system call, and a look at the clock costs several polls.
constexpr duration descriptor_interval = 50us;
constexpr int polls_per_clock_reading = 128;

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
constexpr int idle_yields_before_sprints = 32;

void pause_briefly() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t unchanged, duration limit) noexcept {
  const timespec timeout = to_timespec(limit);
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, unchanged, &timeout);
}

std::atomic<lane*> main_lane{nullptr};

}  // namespace

lane::lane(control& plane)
    : owned_siblings_(std::make_unique<lane_set>(*this)),
      siblings_(*owned_siblings_),
      continuations_(*this),
      leader_bell_(make_event()),
      control_(plane) {
  main_lane.store(this, std::memory_order_release);
  run_in_child(this, [this] {
    if (!closed_) is_forked_child = true;
    for (lane* each : siblings_.all()) each->close_in_child();
    siblings_.forget_others();
  });
}

lane::lane(control& plane, lane_set& all, int number)
    : siblings_(all),
      number_(number),
      continuations_(*this),
      leader_bell_(make_event()),
      control_(plane) {}

lane::~lane() {
  cancel_in_child(this);
  lane* self = this;
  main_lane.compare_exchange_strong(self, nullptr);
}

lane* lane::main() noexcept { return main_lane.load(std::memory_order_acquire); }

lane& lane::of_runtime() {
  lane* const home = main();
  if (home == nullptr) throw error(errc::closed);
  return *home;
}

void lane::add(event_source& source) { sources_.push_back(&source); }

void lane::remove(event_source& source) { std::erase(sources_, &source); }

void lane::close() {
  lane* self = this;
  main_lane.compare_exchange_strong(self, nullptr);
  {
    const guard held(*this);
    closed_ = true;
    alarms_.close();
  }
  continuations_.discard();
}

// What the parent's other threads were changing is replaced without being looked at.
void lane::close_in_child() noexcept {
  main_lane = nullptr;
  std::construct_at(&mutex_);
  std::construct_at(&continuations_, *this);
  std::construct_at(&on_next_use_);
  followers_ = 0;
  closed_ = true;
  armed_ = true;  // so every poll comes to `poll_by_the_clock`, which refuses it
  has_leader_ = leader_woken_ = true;  // so nobody gets the bias, or rings the parent's bell
}

void lane::set_wait_policy(wait_policy policy) noexcept {
  spin_.store(policy.spin, std::memory_order_relaxed);
  yield_.store(policy.yield, std::memory_order_relaxed);
  has_one_cpu_.store(policy.has_one_cpu, std::memory_order_relaxed);
  sprint_length_.store(policy.spin > duration::zero() ? longest_sprint : 1,
                       std::memory_order_relaxed);
}

void lane::time_waits(std::int64_t one_in) noexcept {
  untimed_waits_ = one_in > 0 ? one_in - 1 : INT64_MAX;
  waits_until_timing_.store(one_in > 0 ? 0 : INT64_MAX, std::memory_order_relaxed);
}

int lane::poll_thoroughly(std::int64_t times) {
  const int dispatched = descriptors_.dispatch();
  survey_sources();
  int work = poll_sources(dispatched);
  while (--times > 0) work += poll_sources();
  if (work > 0) disarm();
  return work;
}

// A poll takes nanoseconds or, with a system call or a large copy, far longer. So the number of
// polls between two readings of the clock follows the time that they took.
int lane::poll_by_the_clock() {
  if (is_forked_child) refuse_forked_child();
  const auto now = clock::now();
  const duration elapsed = now - std::exchange(last_clock_reading_, now);
  clock_stride_ = elapsed > descriptor_interval
                      ? std::max(clock_stride_ / 4, 1)
                      : std::min(clock_stride_ * 2, polls_per_clock_reading);
  polls_until_clock_ = clock_stride_;
  if (!armed_ && now < next_descriptor_check_) {
    survey_sources();
    return poll_sources();
  }

  next_descriptor_check_ = now + descriptor_interval;
  if (heartbeat_ && now >= next_heartbeat_) {
    next_heartbeat_ = now + heartbeat_interval_;
    heartbeat_();
  }
  disarm();
  return poll_thoroughly();
}

// Counted even if the lane is taken, so that a progress actor that has it steps back.
inline void lane::count_application_poll() noexcept {
  application_polls_.store(application_polls() + 1, std::memory_order_relaxed);
}

inline int lane::poll_for_application(bool mind_descriptors) {
  count_application_poll();
  const guard held(*this, guard::if_free{});
  if (!held) return 0;
  if (mind_descriptors || armed_ || --polls_until_clock_ <= 0) [[unlikely]] {
    return poll_by_the_clock();
  }
  return poll_sources();
}

inline int lane::run_user_code(user_code continuations) {
  if (continuations == user_code::held_back) return 0;
  has_served_.store(true, std::memory_order_relaxed);
  return continuations_.is_due() ? continuations_.run() : 0;
}

int lane::progress(user_code continuations) {
  int work = poll_for_application(true);
  work += run_user_code(continuations);
  return siblings_.has_several() ? work + siblings_.help_others(*this, continuations) : work;
}

int lane::poll_briefly() { return poll_for_application(false); }

// The shortest way from a packet's arrival to its reader, with the lock taken only once.
inline bool lane::sprint(const operation& awaited) {
  biased_mutex::seat* const inside = mutex_.enter_biased();
  if (inside == nullptr) return false;
  count_application_poll();
  if (armed_) polls_until_clock_ = 0;
  const int length = sprint_length_.load(std::memory_order_relaxed);
  for (int count = 0; count < length && mutex_.is_unwanted(); ++count) {
    const int work = --polls_until_clock_ > 0 ? poll_sources() : poll_by_the_clock();
    if (work != 0) {
      if (awaited.done() || continuations_.is_due()) break;
      polls_until_clock_ = 0;  // it may have been a long copy
    } else if (count >= polls_without_pause) {
      pause_briefly();
    }
  }
  biased_mutex::leave_biased(*inside);
  return awaited.done();
}

// A thread whose waits are all short would otherwise never look at another lane.
void lane::help_now_and_then(user_code continuations) {
  const unsigned waits = waits_begun_.load(std::memory_order_relaxed) + 1;
  waits_begun_.store(waits, std::memory_order_relaxed);
  if (waits % waits_per_help == 0) siblings_.help_others(*this, continuations);
}

inline bool lane::wait_untimed(operation& awaited, user_code continuations,
                               clock::time_point deadline) {
  if (siblings_.has_several()) [[unlikely]] {
    help_now_and_then(continuations);
    if (awaited.done()) return true;
  }
  if (deadline == clock::time_point::max() && !continuations_.is_due() && sprint(awaited)) {
    return true;
  }
  return wait_patiently(awaited, continuations, deadline);
}

bool lane::wait(operation& awaited, user_code continuations, clock::time_point deadline) {
  const std::int64_t left = waits_until_timing_.load(std::memory_order_relaxed);
  if (left <= 0) [[unlikely]] {
    return wait_timed(awaited, continuations, deadline);
  }
  waits_until_timing_.store(left - 1, std::memory_order_relaxed);
  return wait_untimed(awaited, continuations, deadline);
}

bool lane::wait_timed(operation& awaited, user_code continuations, clock::time_point deadline) {
  waits_until_timing_.store(untimed_waits_, std::memory_order_relaxed);
  const auto start = clock::now();
  if (!wait_untimed(awaited, continuations, deadline)) return false;
  const auto end = clock::now();
  const auto nanoseconds = static_cast<std::uint64_t>(duration(end - start).count());
  counts_.waits[std::bit_width(nanoseconds)].fetch_add(1, std::memory_order_relaxed);
  if (trace::is_on()) trace::record_wait(number_, start, end);
  return true;
}

bool lane::wait_patiently(operation& awaited, user_code continuations, clock::time_point deadline) {
  const bool has_deadline = deadline != clock::time_point::max();
  bool spinning = policy().spin > duration::zero();
  bool worked = true;
  bool has_news = true;
  clock::time_point last_work;
  auto next_review = clock::time_point::max();
  std::uint64_t own_polls = application_polls();  // what the count would be with no other thread
  for (std::uint64_t round = 1;; ++round) {
    int work = poll_for_application(!spinning);
    ++own_polls;
    if (awaited.done()) return true;
    const bool looks_around = !spinning || has_deadline || round % polls_per_clock_reading == 0;
    int ran = run_user_code(continuations);
    if (looks_around && siblings_.has_several()) ran += siblings_.help_others(*this, continuations);
    if (ran > 0) {
      work += ran;
      own_polls = application_polls();
    }
    worked |= work > 0;
    has_news |= work > 0;
    if (!looks_around) continue;

    const auto now = clock::now();
    if (now >= deadline) return awaited.done();
    if (now >= next_review) [[unlikely]] {
      next_review = clock::time_point::max();
      for (lane* each : siblings_.all()) each->review_long_wait(awaited);
      if (repeats_review_.load(std::memory_order_relaxed)) {
        for (lane* each : siblings_.all()) each->review_long_wait(awaited);
      }
      // Other threads may be taking in the news.
      has_news |= spinning || siblings_.has_several();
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
    } else {
      has_news = rest(awaited, continuations, std::min(deadline, next_review),
                      is_in_the_way ? polls_seen : own_polls);
      if (awaited.done()) return true;
      worked = has_news || !siblings_.needs_visits();
      own_polls = application_polls();
    }
  }
}

// A host may have more ranks than CPUs, and yet so few awake that each has one. Then nobody takes
// the CPU that is offered, and a wait may begin with a sprint as it does where there is room.
void lane::yield_cpu(clock::time_point now, const wait_policy& manner) {
  sched_yield();
  if (manner.spin > duration::zero()) return;
  const bool was_taken = clock::now() - now > longest_idle_yield;
  const int count = was_taken ? 0
                              : std::min(idle_yields_.load(std::memory_order_relaxed) + 1,
                                         idle_yields_before_sprints);
  idle_yields_.store(count, std::memory_order_relaxed);
  sprint_length_.store(count == idle_yields_before_sprints ? longest_sprint : 1,
                       std::memory_order_relaxed);
}

void lane::review_long_wait(const operation& awaited) {
  const guard held(*this);
  if (long_wait_ && !awaited.done()) long_wait_(awaited);
}

bool lane::has_user_code() const noexcept {
  return siblings_.has_several() ? siblings_.has_user_code() : continuations_.is_due();
}

// Sleeps until there is a reason to poll again, and says whether it found work. It locks without
// `guard`, since merely looking must not wake the leader.
bool lane::rest(operation& awaited, user_code continuations, clock::time_point deadline,
                std::uint64_t polls_seen) {
  const bool runs_code = continuations == user_code::runs;
  const lane_set::sleeper announced(*this, runs_code);
  mutex_.lock();
  note_owner();
  awaited.awaited = true;
  bool has_worked = false;
  while (!has_worked && !awaited.done() && !(runs_code && has_user_code())) {
    if (siblings_.needs_visits())
      deadline = std::min(deadline, clock::now() + lane_set::longest_nap);
    const duration left = deadline - clock::now();
    if (left <= duration::zero()) break;
    const std::uint64_t polls = application_polls();
    const bool others_poll = std::exchange(polls_seen, polls) != polls;
    if (has_leader_) {
      follow(left);
    } else if (others_poll) {
      follow_pollers(deadline, polls_seen);
    } else {
      has_worked = lead(left);
    }
  }
  // This thread may have been the one that a parked progress actor relied on.
  if (!has_leader_) note_use();
  unlock_unbiased(true);
  return has_worked;
}

// Sleeps on the descriptors, without the lock, and says whether there was work.
bool lane::lead(duration limit) {
  limit = std::min(limit, arm());
  if (limit == duration::zero()) return true;
  has_leader_ = true;
  ++counts_.sleeps;
  mutex_.unlock(false);

  std::array<pollfd, 2> watched{
      {{.fd = descriptors_.get(), .events = POLLIN}, {.fd = leader_bell_.get(), .events = POLLIN}}};
  const timespec timeout = to_timespec(limit);
  const bool was_woken = ppoll(watched.data(), watched.size(), &timeout, nullptr) > 0;

  mutex_.lock();
  note_owner();
  counts_.wake_ups += was_woken ? 1 : 0;
  has_leader_ = false;
  if (std::exchange(leader_woken_, false)) clear_event(leader_bell_);
  wake_followers();  // one of them may have to take over
  return poll_thoroughly() > 0;
}

void lane::follow(duration limit) {
  const std::uint32_t epoch = wake_epoch_.load(std::memory_order_relaxed);
  ++followers_;
  ++counts_.sleeps;
  mutex_.unlock(false);
  sleep_on(wake_epoch_, epoch, limit);
  stop_following(epoch);
}

// It checks on the others without the lock, which would cost them their bias.
void lane::follow_pollers(clock::time_point deadline, std::uint64_t& polls_seen) {
  const std::uint32_t epoch = wake_epoch_.load(std::memory_order_relaxed);
  ++followers_;
  ++counts_.sleeps;
  mutex_.unlock(false);
  for (duration left = deadline - clock::now(); left > duration::zero();
       left = deadline - clock::now()) {
    sleep_on(wake_epoch_, epoch, std::min(left, trust_in_others));
    if (wake_epoch_.load(std::memory_order_relaxed) != epoch) break;
    const std::uint64_t polls = application_polls();
    if (std::exchange(polls_seen, polls) == polls) break;
  }
  stop_following(epoch);
}

void lane::stop_following(std::uint32_t epoch) {
  mutex_.lock();
  note_owner();
  --followers_;
  counts_.wake_ups += wake_epoch_.load(std::memory_order_relaxed) != epoch ? 1 : 0;
}

void lane::wake_followers() noexcept {
  if (followers_ == 0) return;
  wake_epoch_.fetch_add(1, std::memory_order_relaxed);
  syscall(SYS_futex, &wake_epoch_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void lane::wake_sleepers() noexcept {
  if (has_leader_ && !std::exchange(leader_woken_, true)) raise_event(leader_bell_);
  wake_followers();
}

duration lane::arm() {
  armed_ = true;
  duration limit = event_source::no_limit;
  for (event_source* source : sources_) limit = std::min(limit, source->arm());
  // What arrived before its source was armed rings no bell.
  survey_sources();
  if (poll_sources() == 0 && limit > duration::zero()) return limit;
  disarm();
  return duration::zero();
}

void lane::disarm() {
  if (!std::exchange(armed_, false)) return;
  for (event_source* source : sources_) source->disarm();
}

// Whoever sleeps did so on a picture of the lane that this thread is about to change.
void lane::note_use() {
  if (has_leader_) wake_sleepers();
  if (on_next_use_) std::exchange(on_next_use_, nullptr)();
}

// A bias goes only to the last owner, so the biased way in is never a hand-over.
void lane::note_owner() noexcept {
  const void* const before = std::exchange(last_owner_, __builtin_thread_pointer());
  if (before == last_owner_) return;
  counts_.hand_overs += before != nullptr ? 1 : 0;
  if (trace::is_on()) trace::record_owner(number_);
}

// The biased way in skips `note_use`, so there is no bias while anyone depends on it.
void lane::unlock_unbiased(bool by_application) noexcept {
  mutex_.unlock(by_application && !has_leader_ && !on_next_use_);
}

}  // namespace parley::detail
