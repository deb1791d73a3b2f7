#pragma once

#include <atomic>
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

  /// A poll that the program has asked for, which may be its only one for long. It leaves the clock
  /// and the descriptors alone while a progress actor watches those.
  int poll_once() {
    has_polled_once_.store(true, std::memory_order_relaxed);
    if (armed_ || !is_watched_.load(std::memory_order_relaxed)) return poll_by_the_clock();
    return poll_sources(0, true);
  }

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

  /// Whether there has been a `poll_once` since the last call.
  bool has_polled_once() noexcept {
    return has_polled_once_.exchange(false, std::memory_order_relaxed);
  }

  /// Set by a progress actor for as long as it sleeps on the descriptors. It orders nothing: the
  /// events stay in the kernel until a poll takes them.
  void set_watched(bool is_watched) noexcept {
    is_watched_.store(is_watched, std::memory_order_relaxed);
  }

 private:
  /// `work` is what the descriptors have just brought, and counts as this poll's.
  [[gnu::always_inline]] int poll_sources(int work = 0, bool is_glance = false) {
    ++polls_;
    for (event_source* source : sources_) {
      if (source->wants_poll) work += is_glance ? source->glance() : source->poll();
    }
    if (work != 0) ++busy_polls_;
    return work;
  }

  int poll_all_sources(int work = 0) {
    for (event_source* source : sources_) {
      source->slow_poll();
    }
    return poll_sources(work);
  }

  void disarm();

  bool armed_ = false;
  std::atomic<bool> is_watched_{false};
  std::atomic<bool> has_polled_once_{false};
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
};

/// A look at the clock costs several polls.
inline constexpr int polls_per_clock_reading = 128;

}  // namespace parley::detail
