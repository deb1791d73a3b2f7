#pragma once

#include <list>
#include <map>
#include <mutex>

#include "parley/counters.hpp"
#include "parley/other_jobs.hpp"
#include "runtime/lane_list.hpp"
#include "runtime/progress_manager.hpp"

namespace parley::detail {

/// A rank's lanes between jobs. The processes on each are like a job of their own: they number
/// themselves, choose their components, and watch each other.
///
/// A rank enters the lane's last barrier when it has no group on it any more. So whoever leaves
/// that barrier, or sees another hang up in it, can close, and the lane then serves again.
class joint_lanes {
 public:
  /// All must outlive it.
  joint_lanes(control_plane& plane, const rank_setup& setup, progress_manager& progress_actors)
      : plane_(plane), setup_(setup), progress_(progress_actors) {}

  [[nodiscard]] const std::shared_ptr<lane_list>& listed() const noexcept { return listed_; }

  // None of these is called with a lane.

  /// See `experimental::join`. It also throws `failure` and `refusal`.
  group join(const group& own, experimental::line* to_other);

  /// Whether the next `join` will find a lane, unless another thread's comes first.
  bool reserve_lane();

  /// By their numbers. Each lane's counts include those of its earlier connections.
  std::map<int, counters::lane> count() const;

  /// At the end of the runtime, whatever groups the program still has.
  void close_all();

  /// Drives the main lane until all have closed.
  void await_closing();

 private:
  class connection;

  lane* take_lane();
  counters::lane count_all_of(const lane_context& held) const;
  void forget(const std::shared_ptr<connection>& closed, lane* bare);

  control_plane& plane_;
  const rank_setup& setup_;
  progress_manager& progress_;
  std::shared_ptr<lane_list> listed_ = std::make_shared<lane_list>();

  mutable std::mutex mutex_;  // guards the rest; no lane is taken under it
  std::list<std::shared_ptr<connection>> open_;
  std::vector<lane*> bare_lanes_;
  std::map<int, counters::lane> earlier_counts_;
  operation* all_closed_ = nullptr;
};

}  // namespace parley::detail
