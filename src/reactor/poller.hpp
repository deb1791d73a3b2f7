#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "reactor/alarms.hpp"
#include "reactor/inbox.hpp"

namespace parley::detail {

class lane;

/// The part of a lane that polls its event sources, descriptors and timers, and prepares them for
/// sleep. Unless a function says otherwise, the lane is held.
class poller {
 public:
  explicit poller(lane& home) : home_(home) {}

  void add(event_source& source) { sources_.push_back(&source); }
  void remove(event_source& source) { std::erase(sources_, &source); }
  watch_set& descriptors() noexcept { return descriptors_; }
  alarms& timers() noexcept { return alarms_; }
  inbox& mail() noexcept { return inbox_; }

  /// One poll of a tight loop, which looks at the descriptors only now and then.
  int poll_briefly() { return --polls_until_clock_ > 0 ? poll_sources() : poll_by_the_clock(); }

  /// A poll that reads the clock, and looks at the descriptors if that is due.
  int poll_by_the_clock();

  /// The next `poll_briefly` is such a poll.
  void expire() noexcept { polls_until_clock_ = 0; }

  /// Handles ready descriptors, and polls every source that many times. An armed lane stays so if
  /// nothing happened.
  int poll_thoroughly(std::int64_t times = 1);

  /// Prepares to sleep until `descriptors().get()` is readable. Returns the longest safe sleep;
  /// zero if work turned up.
  duration arm();
  [[nodiscard]] bool is_armed() const noexcept { return armed_; }

  /// From now on every poll throws.
  void close_in_child() noexcept { armed_ = true; }

  /// Calls `notify` about every `interval` while application threads poll.
  void on_heartbeat(duration interval, std::function<void()> notify) {
    heartbeat_interval_ = interval;
    heartbeat_ = std::move(notify);
  }

  [[nodiscard]] std::uint64_t polls() const noexcept { return polls_; }
  [[nodiscard]] std::uint64_t busy_polls() const noexcept { return busy_polls_; }

  // These need no lock. Racing updates may be lost.

  /// Changes whenever an application thread polls.
  [[nodiscard]] std::uint64_t application_polls() const noexcept {
    return application_polls_.load(std::memory_order_relaxed);
  }
  void count_application_poll() noexcept {
    application_polls_.store(application_polls() + 1, std::memory_order_relaxed);
  }

 private:
  /// `work` is what the descriptors have just brought, and counts as this poll's.
  int poll_sources(int work = 0) {
    ++polls_;
    for (event_source* source : sources_) {
      if (source->wants_poll) work += source->poll();
    }
    if (work != 0) ++busy_polls_;
    return work;
  }

  int poll_all_sources(int work = 0);
  void disarm();

  bool armed_ = false;
  int polls_until_clock_ = 0;
  std::atomic<std::uint64_t> application_polls_{0};
  std::vector<event_source*> sources_;
  std::uint64_t polls_ = 0;
  std::uint64_t busy_polls_ = 0;

  lane& home_;
  watch_set descriptors_;
  alarms alarms_{descriptors_};
  inbox inbox_{descriptors_};

  int clock_stride_ = 1;
  clock::time_point last_clock_reading_{};
  clock::time_point next_descriptor_check_{};
  clock::time_point next_heartbeat_{};
  duration heartbeat_interval_{};
  std::function<void()> heartbeat_;
};

/// A look at the clock costs several polls.
inline constexpr int polls_per_clock_reading = 128;

}  // namespace parley::detail
