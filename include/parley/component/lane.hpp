#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "parley/component/alarms.hpp"
#include "parley/component/continuation_queue.hpp"
#include "parley/component/control.hpp"
#include "parley/component/event_source.hpp"
#include "parley/component/user_code.hpp"
#include "parley/component/watch_set.hpp"
#include "parley/detail/biased_mutex.hpp"
#include "parley/detail/operation.hpp"

namespace parley::detail {

/// How a thread that waits spends its time before it sleeps.
struct wait_policy {
  duration spin{};           ///< Poll without a break for this long,
  duration yield{};          ///< and then for this long offer the CPU to others between polls.
  bool has_one_cpu = false;  ///< Then it sleeps at once if another thread is polling.
};

/// What has happened on a lane; `parley::counters::lane` says what each means. The lane guards the
/// plain ones.
struct lane_counts {
  std::uint64_t polls = 0;
  std::uint64_t busy_polls = 0;
  std::uint64_t sleeps = 0;
  std::uint64_t wake_ups = 0;
  std::uint64_t hand_overs = 0;
  std::uint64_t credit_stalls = 0;
  std::array<std::atomic<std::uint64_t>, 64> waits{};  ///< By the bit width of their nanoseconds.
};

class lane_set;

/// One set of endpoints and queues, with one owner at a time. Unless a function says otherwise, its
/// caller holds the lane. User code never runs while it is held, and its holder waits for no other
/// lane.
class alignas(64) lane : public std::enable_shared_from_this<lane> {
 public:
  class guard;

  /// Make it before starting threads (see `biased_mutex`). Until it closes, the newest lane is
  /// `main`.
  explicit lane(control& plane);

  /// One that `all` owns, beside the main one.
  lane(control& plane, lane_set& all, int number);
  lane(const lane&) = delete;
  lane& operator=(const lane&) = delete;
  ~lane();

  /// The lane of operations that have no other; null if there is no runtime. Needs no lock.
  static lane* main() noexcept;

  /// The same, but throws `errc::closed`.
  static lane& of_runtime();

  // For components.

  void add(event_source& source);
  void remove(event_source& source);
  watch_set& descriptors() noexcept { return descriptors_; }

  /// Makes `finished` ready. Its owner may delete it at once, so do not touch it afterwards.
  void complete(operation& finished, errc failure = {}) noexcept {
    if (finished.attached && failure == errc{}) {
      failure = finished.attached->finish(finished.received);
    }
    finished.failure = failure;
    observer* const follower = finished.follower;
    if (finished.awaited) wake_sleepers();
    // Publishes the outcome and the buffer to `operation::done`. An operation with a follower is
    // that follower's, so it is still there below.
    finished.finished.store(true, std::memory_order_release);
    if (follower != nullptr) follower->on_complete(finished);
  }

  /// Gives user code its turn where it was placed.
  void submit(runnable& due, placement where) noexcept {
    executor* const host = where.host();
    if (host == nullptr) return continuations_.push(due);
    has_handed_on_ = true;
    &host->home == this ? host->submit(due, where.level())
                        : host->submit_from_afar(due, where.level());
  }

  /// Placements refer to an executor without owning it, so it lives as long as the lane.
  template <class Executor>
  Executor& keep(std::unique_ptr<Executor> made) {
    return static_cast<Executor&>(*executors_.emplace_back(std::move(made)));
  }

  alarms& timers() noexcept { return alarms_; }
  lane_counts& counts() noexcept { return counts_; }

  // The lanes of a rank. These need no lock.

  [[nodiscard]] lane_set& siblings() const noexcept { return siblings_; }

  /// Its place among them; 0 for the main one.
  [[nodiscard]] int number() const noexcept { return number_; }

  // For futures and the runtime. Call these without the lane.

  enum class user_code : bool { held_back, runs };

  /// Polls, and later sleeps, until `awaited` is done or the deadline passes.
  bool wait(operation& awaited, user_code continuations,
            clock::time_point deadline = clock::time_point::max());

  /// Polls once, unless another thread is doing so. Returns the amount of work done.
  int progress(user_code continuations);

  /// The same for a loop that polls all the time: it looks at the descriptors only now and then,
  /// and runs no user code.
  int poll_briefly();

  /// Refuses new operations and discards waiting continuations. Call it after components stop.
  void close();

  [[nodiscard]] bool is_closed() const noexcept { return closed_; }
  [[nodiscard]] control& plane() const noexcept { return control_; }
  continuation_queue& continuations() noexcept { return continuations_; }
  void wake_sleepers() noexcept;

  /// Whether a thread has looked for user code to run since the last call. It is only a hint.
  bool has_served() noexcept { return has_served_.exchange(false, std::memory_order_relaxed); }

  /// For code that is inlined into the application, and takes the lane only by its bias.
  biased_mutex& gate() noexcept { return mutex_; }

  // For progress components.

  void set_wait_policy(wait_policy policy) noexcept;

  /// Needs no lock. While it changes, a mix of the old and the new is as good as either.
  [[nodiscard]] wait_policy policy() const noexcept {
    return {spin_.load(std::memory_order_relaxed), yield_.load(std::memory_order_relaxed),
            has_one_cpu_.load(std::memory_order_relaxed)};
  }

  /// Changes whenever an application thread polls. Needs no lock.
  [[nodiscard]] std::uint64_t application_polls() const noexcept {
    return application_polls_.load(std::memory_order_relaxed);
  }

  /// Whether an application thread sleeps on the descriptors, and so looks after the lane.
  [[nodiscard]] bool has_sleeper() const noexcept { return has_leader_; }

  /// Whether user code has gone to a thread of its own since the last call.
  bool has_handed_on() noexcept { return std::exchange(has_handed_on_, false); }

  /// Handles ready descriptors, and polls every source that many times. An armed lane stays so if
  /// nothing happened.
  int poll_thoroughly(std::int64_t times = 1);

  /// Prepares to sleep until `descriptors().get()` is readable. Returns the longest safe sleep;
  /// zero if work turned up.
  duration arm();

  /// Calls `notify` once, with the lane held, when an application thread next takes it.
  void on_next_use(std::function<void()> notify) { on_next_use_ = std::move(notify); }

  /// Calls `notify` about every `interval`, with the lane held, while application threads poll.
  void on_heartbeat(duration interval, std::function<void()> notify) {
    heartbeat_interval_ = interval;
    heartbeat_ = std::move(notify);
  }

  /// Calls `review`, with the lane held and on the waiting thread, when a wait has come to rest and
  /// not ended for a while. It calls again if more may have happened.
  void on_long_wait(std::function<void(const operation& awaited)> review) {
    long_wait_ = std::move(review);
  }

  void review_long_wait(const operation& awaited);  ///< Without the lane.

  /// For a review: has it called again even if nothing happens.
  void repeat_review() noexcept { repeats_review_.store(true, std::memory_order_relaxed); }

  /// Times one in so many waits, or none for 0. Call it before the first.
  void time_waits(std::int64_t one_in) noexcept;

  /// An exception is destroying a future whose peer does not do its part. The rescue is called with
  /// the lane held, and says whether it has done something about that.
  std::function<bool()> rescue_unwinding;

 private:
  static constexpr int longest_sprint = 256;  // polls, which outlast a round trip within a host

  /// `work` is what the descriptors have just brought, and counts as this poll's.
  int poll_sources(int work = 0) {
    ++counts_.polls;
    for (event_source* source : sources_) {
      if (source->wants_poll) work += source->poll();
    }
    if (work != 0) ++counts_.busy_polls;
    return work;
  }

  void survey_sources() {
    for (event_source* source : sources_) source->survey();
  }

  void yield_cpu(clock::time_point now, const wait_policy& manner);
  bool wait_untimed(operation& awaited, user_code continuations, clock::time_point deadline);
  [[gnu::noinline]] bool wait_timed(operation& awaited, user_code continuations,
                                    clock::time_point deadline);
  [[gnu::noinline]] void help_now_and_then(user_code continuations);
  bool sprint(const operation& awaited);
  [[gnu::noinline]] bool wait_patiently(operation& awaited, user_code continuations,
                                        clock::time_point deadline);
  void count_application_poll() noexcept;
  int poll_for_application(bool mind_descriptors);
  int poll_by_the_clock();
  int run_user_code(user_code continuations);
  bool rest(operation& awaited, user_code continuations, clock::time_point deadline,
            std::uint64_t polls_seen);
  bool lead(duration limit);
  void follow(duration limit);
  void follow_pollers(clock::time_point deadline, std::uint64_t& polls_seen);
  void stop_following(std::uint32_t epoch);
  void disarm();
  void close_in_child() noexcept;
  void wake_followers() noexcept;
  void note_use();
  void note_owner() noexcept;
  [[nodiscard]] bool has_user_code() const noexcept;
  void unlock_unbiased(bool by_application) noexcept;

  biased_mutex mutex_;
  bool armed_ = false;
  bool closed_ = false;
  bool has_handed_on_ = false;
  std::atomic<bool> has_served_{false};
  std::atomic<int> sprint_length_{1};
  std::atomic<int> idle_yields_{0};  // in a row; racing updates may be lost
  int polls_until_clock_ = 0;
  std::atomic<std::uint64_t> application_polls_{0};          // racing updates may be lost
  std::atomic<std::int64_t> waits_until_timing_{INT64_MAX};  // likewise
  std::vector<event_source*> sources_;
  lane_counts counts_;
  std::unique_ptr<lane_set> owned_siblings_;  // by the main lane
  lane_set& siblings_;
  int number_ = 0;
  continuation_queue continuations_;

  // Of the threads that sleep, one leader watches the descriptors; the rest wait on the epoch.
  bool has_leader_ = false;
  bool leader_woken_ = false;
  std::atomic<int> followers_{0};  // a hint without the lock
  std::atomic<std::uint32_t> wake_epoch_{0};
  descriptor leader_bell_;

  watch_set descriptors_;
  alarms alarms_{descriptors_};
  std::vector<std::unique_ptr<executor>> executors_;
  std::atomic<unsigned> waits_begun_{0};  // racing updates may be lost
  int clock_stride_ = 1;
  clock::time_point last_clock_reading_{};
  clock::time_point next_descriptor_check_{};
  clock::time_point next_heartbeat_{};
  duration heartbeat_interval_{};
  std::function<void()> heartbeat_;
  std::function<void()> on_next_use_;
  std::function<void(const operation&)> long_wait_;
  std::atomic<bool> repeats_review_{false};
  std::atomic<duration> spin_{};
  std::atomic<duration> yield_{};
  std::atomic<bool> has_one_cpu_{false};
  std::int64_t untimed_waits_ = INT64_MAX;
  const void* last_owner_ = nullptr;
  control& control_;
};

/// Holds a lane for a scope. Not recursive.
class lane::guard {
 public:
  struct if_free {};
  struct in_background {};

  explicit guard(lane& wanted) : lane_(wanted), seat_(lane_.mutex_.enter_biased()) {
    if (seat_ != nullptr) [[likely]] {
      return;
    }
    lane_.mutex_.lock();
    way_ = way::locked;
    lane_.note_owner();
    lane_.note_use();
  }

  /// Gives up if another thread has the lane; test the guard.
  guard(lane& wanted, if_free /*unused*/) : lane_(wanted), seat_(lane_.mutex_.enter_biased()) {
    if (seat_ != nullptr) [[likely]] {
      return;
    }
    way_ = lane_.mutex_.try_lock() ? way::locked : way::refused;
    if (way_ == way::refused) return;
    lane_.note_owner();
    lane_.note_use();
  }

  /// The same for a progress actor, whose visit does not count as a use.
  guard(lane& wanted, in_background /*unused*/)
      : lane_(wanted), way_(lane_.mutex_.try_lock() ? way::background : way::refused) {
    if (way_ != way::refused) lane_.note_owner();
  }

  guard(const guard&) = delete;
  guard& operator=(const guard&) = delete;

  ~guard() {
    if (seat_ != nullptr) [[likely]] {
      biased_mutex::leave_biased(*seat_);
    } else if (way_ != way::refused) {
      lane_.unlock_unbiased(way_ == way::locked);
    }
  }

  explicit operator bool() const noexcept { return way_ != way::refused; }

 private:
  enum class way : unsigned char { biased, locked, background, refused };

  lane& lane_;
  biased_mutex::seat* seat_ = nullptr;
  way way_ = way::biased;
};

}  // namespace parley::detail
