#pragma once

#include <poll.h>

#include <atomic>
#include <vector>

#include "base/event.hpp"
#include "parley/component/progress.hpp"
#include "parley/counters.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {

/// A progress actor's state machine. It gives the policy of each of its lanes a turn, and sleeps as
/// they all allow. Only `ring` is for other threads.
class progress_loop {
 public:
  /// `cpus` is a mask for its thread.
  explicit progress_loop(std::vector<std::uint64_t> cpus) : cpus_(std::move(cpus)) {}

  /// Makes the calling thread its own.
  void adopt_thread();

  /// The policy has started on `home`.
  void add(lane& home, std::shared_ptr<progress> policy) {
    lanes_.push_back({&home, std::move(policy)});
  }
  void set_policy(lane& home, std::shared_ptr<progress> policy);
  void remove(lane& home);
  void clear() noexcept { lanes_.clear(); }
  void pause() noexcept { is_paused_ = true; }
  void resume() noexcept;
  [[nodiscard]] bool has_work() const noexcept { return !is_paused_ && !lanes_.empty(); }

  /// Gives the turns that are due, and goes on until `ring` has been called since its last return.
  void work();
  void ring() noexcept;

  [[nodiscard]] counters::progress_actor count() const;

 private:
  struct driven_lane {
    lane* home;
    std::shared_ptr<progress> policy;
    clock::time_point due = {};
    clock::time_point wanted = clock::time_point::max();  // by `wake_in`
    bool watches_lane = false;
  };

  clock::time_point take_turns();
  void sleep_until(clock::time_point limit);

  std::vector<std::uint64_t> cpus_;
  std::vector<driven_lane> lanes_;
  bool is_paused_ = false;
  std::vector<pollfd> watched_;
  descriptor bell_ = make_event();
  std::atomic<bool> has_rung_{false};
  std::uint64_t sleeps_ = 0;
  std::uint64_t wake_ups_ = 0;
  counters::work done_;
};

}  // namespace parley::detail
