#pragma once

#include <memory>
#include <thread>

#include "runtime/control_plane.hpp"
#include "runtime/failure_detector.hpp"
#include "runtime/introduction.hpp"
#include "runtime/lane_list.hpp"

namespace parley::detail {

/// Connects the membership actor. What the launcher and the failure detector say, each on a thread
/// that sleeps, goes to it as messages. What it decides goes to the lanes' inboxes.
class failure_monitor final : private failure_service::listener {
 public:
  /// Every rank makes its own before any starts.
  failure_monitor(control_plane& plane, const job_layout& everyone, const rank_setup& setup);
  failure_monitor(const failure_monitor&) = delete;
  failure_monitor& operator=(const failure_monitor&) = delete;

  /// Only once the launcher has been left.
  ~failure_monitor();

  /// For the ranks of other hosts.
  [[nodiscard]] std::string address() const { return detector_ ? detector_->address() : ""; }

  /// `has_progress_actors` says whether those look after every lane now. Any thread calls it. The
  /// `joint` lanes number their ranks otherwise, and so hear of no loss from here.
  void start(std::shared_ptr<const lane_list> lanes, std::shared_ptr<const lane_list> joint,
             std::shared_ptr<bootstrap> launcher, address_book addresses,
             std::function<bool()> has_progress_actors);

 private:
  void on_lost(int rank) override { plane_.confirmed(rank); }
  void on_shrinking(std::uint64_t group, int lost) override { plane_.shrinking(group, lost); }
  void on_survivors(std::uint64_t group, rank_values proposals) override {
    plane_.survivors(group, std::move(proposals));
  }
  void on_report_wanted() override;

  /// Whether a thread of the program drives a lane, and so all that have no actor. It takes a
  /// moment to see.
  [[nodiscard]] bool is_polling() const;

  control_plane& plane_;
  job ranks_;
  std::shared_ptr<failure_detector> detector_;  // null in a job of one that has no use for it
  std::shared_ptr<const lane_list> lanes_;
  std::shared_ptr<const lane_list> joint_lanes_;
  std::thread listener_;
};

}  // namespace parley::detail
