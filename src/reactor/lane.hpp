#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "parley/component/control.hpp"
#include "parley/component/lane.hpp"
#include "parley/component/pending_work.hpp"
#include "parley/detail/biased_mutex.hpp"
#include "parley/detail/operation.hpp"
#include "reactor/continuation_queue.hpp"
#include "reactor/lane_counts.hpp"
#include "reactor/poller.hpp"
#include "reactor/started_instances.hpp"
#include "reactor/waiter.hpp"

namespace parley::detail {

class lane_set;

/// One set of endpoints and queues, with one owner at a time. The lane itself is the lock, and has
/// three parts: a `poller`, a `waiter`, and a `continuation_queue` that runs user code.
///
/// Unless a function says otherwise, its caller holds the lane. User code never runs while it is
/// held, and its holder waits for no other lane.
class alignas(64) lane final : public lane_interface, public std::enable_shared_from_this<lane> {
 public:
  class guard;
  using user_code = waiter::user_code;

  /// Make it before starting threads (see `biased_mutex`). Until it closes, the newest lane is
  /// `main`.
  explicit lane(control& plane);

  /// One that `all` owns, beside the main one.
  lane(control& plane, lane_set& all, int number);
  lane(const lane&) = delete;
  lane& operator=(const lane&) = delete;
  ~lane();

  // These need no lock.

  /// The lane of operations that have no other; null if there is no runtime.
  static lane* main() noexcept;

  /// The same, but throws `errc::closed`.
  static lane& of_runtime();
  static lane& of(lane_interface& seen) noexcept { return static_cast<lane&>(seen); }

  poller& polling() noexcept { return poller_; }
  waiter& waiting() noexcept { return waiter_; }
  continuation_queue& continuations() noexcept { return continuations_; }
  [[nodiscard]] control& plane() const noexcept { return *control_; }
  [[nodiscard]] lane_set& siblings() const noexcept { return siblings_; }

  /// Its place among the rank's lanes; 0 for the main one.
  [[nodiscard]] int number() const noexcept { return number_; }

  /// For code that is inlined into the application, and takes the lane only by its bias.
  biased_mutex& gate() noexcept { return mutex_; }

  std::atomic<std::uint64_t>& counter(std::string_view name) override {
    return custom_.named(name);
  }
  [[nodiscard]] const custom_counters& custom() const noexcept { return custom_; }

  /// See `inbox`.
  void post(std::function<void()> action) noexcept { poller_.mail().post(std::move(action)); }

  // With the lane held.

  void add(event_source& source) override { poller_.add(source); }
  void remove(event_source& source) override { poller_.remove(source); }
  watch_set& descriptors() noexcept override { return poller_.descriptors(); }
  alarms& timers() noexcept { return poller_.timers(); }
  started_instances& instances() noexcept { return instances_; }
  [[nodiscard]] bool is_closed() const noexcept { return closed_; }
  lane_counts& counts() noexcept { return counts_; }

  /// Makes `finished` ready. Its owner may delete it at once, so do not touch it afterwards.
  void complete(operation& finished, errc failure = {}) noexcept {
    if (finished.attached && failure == errc{}) {
      failure = finished.attached->finish(finished.received);
    }
    finished.failure = failure;
    observer* const follower = finished.follower;
    if (finished.awaited) waiter_.wake_sleepers();
    // Publishes the outcome and the buffer to `operation::done`. An operation with a follower is
    // that follower's, so it is still there below.
    finished.finished.store(true, std::memory_order_release);
    if (follower != nullptr) follower->on_complete(finished);
  }

  /// Calls `notify` once, with the lane held, when an application thread next takes it.
  void on_next_use(std::function<void()> notify) { on_next_use_ = std::move(notify); }

  /// How often it has passed from one thread to another.
  [[nodiscard]] std::uint64_t hand_overs() const noexcept { return hand_overs_; }

  /// An exception is destroying a future whose peer does not do its part. The rescue is called with
  /// the lane held, and says whether it has done something about that.
  std::function<bool()> rescue_unwinding;

  /// See `pending::retract`. It returns null if there is nothing to ask, and says whether the
  /// rank has asked itself.
  std::function<std::pair<operation*, bool>(const operation& send)> retract;

  /// For a progress policy. It is empty while the lane has no services.
  std::function<void(pending_work&)> list_pending;

  /// How many of the program's promises have no outcome yet, by the file and line of their making.
  std::map<std::pair<const char*, int>, std::size_t> open_promises;

  // Without the lane.

  /// Polls, and later sleeps, until `awaited` is done or the deadline passes.
  bool wait(operation& awaited, user_code continuations,
            clock::time_point deadline = clock::time_point::max()) {
    return waiter_.wait(awaited, continuations, deadline);
  }

  /// For a lane between jobs, while nothing is on it: its ranks are no longer the job's.
  void report_to(std::shared_ptr<control> guest) noexcept {
    control_ = guest.get();
    guest_control_ = std::move(guest);
  }

  /// Refuses new operations and discards waiting continuations. Call it after components stop.
  void close();

 private:
  friend class waiter;

  void close_in_child() noexcept;
  void note_use();
  void note_owner() noexcept;
  void unlock_unbiased(bool by_application) noexcept;

  biased_mutex mutex_;
  bool closed_ = false;
  int number_ = 0;
  poller poller_{*this};
  waiter waiter_{*this};
  continuation_queue continuations_{*this};
  std::unique_ptr<lane_set> owned_siblings_;  // by the main lane
  lane_set& siblings_;
  started_instances instances_;
  std::function<void()> on_next_use_;
  const void* last_owner_ = nullptr;
  std::uint64_t hand_overs_ = 0;
  control* control_;
  std::shared_ptr<control> guest_control_;
  lane_counts counts_;
  custom_counters custom_;
};

/// Holds a lane for a scope. Not recursive.
class lane::guard {
 public:
  struct if_free {};
  struct in_background {};

  explicit guard(lane& wanted) : lane_(wanted), flag_(lane_.mutex_.enter_biased()) {
    if (flag_ != nullptr) [[likely]] {
      return;
    }
    lane_.mutex_.lock();
    way_ = way::locked;
    lane_.note_owner();
    lane_.note_use();
  }

  /// Gives up if another thread has the lane; test the guard.
  guard(lane& wanted, if_free /*unused*/) : lane_(wanted), flag_(lane_.mutex_.enter_biased()) {
    if (flag_ != nullptr) [[likely]] {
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
    if (flag_ != nullptr) [[likely]] {
      biased_mutex::leave_biased(*flag_);
    } else if (way_ != way::refused) {
      lane_.unlock_unbiased(way_ == way::locked);
    }
  }

  explicit operator bool() const noexcept { return way_ != way::refused; }

 private:
  enum class way : unsigned char { biased, locked, background, refused };

  lane& lane_;
  biased_mutex::thread_flag* flag_ = nullptr;
  way way_ = way::biased;
};

}  // namespace parley::detail
