#pragma once

#include <poll.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "core/event.hpp"
#include "parley/component/progress.hpp"
#include "parley/counters.hpp"

namespace parley::detail {

/// The work of one progress actor: it gives the policy of each of its lanes a turn, and sleeps as
/// they all allow. It outlives the actor's threads, each of which works one *shift*.
class rota {
 public:
  /// `cpus` is a mask for the threads.
  explicit rota(std::vector<std::uint64_t> cpus) : cpus_(std::move(cpus)) {}

  // Between shifts.

  /// Follows the actor's word that it has stopped. That comes through CAF's library, where the
  /// thread sanitizer cannot see that it orders the shift before what the caller does next.
  void take_back() const { const std::scoped_lock lock(mutex_); }

  void add(lane& home, progress& policy);
  void clear();
  [[nodiscard]] bool empty() const noexcept { return duties_.empty(); }

  // On the actor's thread.

  void begin_shift();

  /// Returns after a fraction of a millisecond, or after a longer sleep.
  void work();
  void end_shift();

  // On any thread.

  /// Makes the current `work`, or else the next, return soon.
  void interrupt() noexcept { raise_event(interruption_); }

  [[nodiscard]] counters::progress_actor count() const;

 private:
  struct duty {
    lane* home;
    progress* policy;
    clock::time_point due = {};
    bool watches_lane = false;
  };

  clock::time_point take_turns();
  bool sleep_until(clock::time_point limit);

  std::vector<std::uint64_t> cpus_;
  std::vector<duty> duties_;
  std::vector<pollfd> watched_;
  descriptor interruption_ = make_event();
  std::atomic<std::uint64_t> sleeps_{0};
  std::atomic<std::uint64_t> wake_ups_{0};

  // Guards these, and orders each shift with what comes before and after it.
  mutable std::mutex mutex_;
  std::optional<clockid_t> thread_clock_;
  duration earlier_shifts_{};
};

}  // namespace parley::detail
