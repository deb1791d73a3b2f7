#pragma once

#include <mutex>
#include <string>

#include "runtime/control_plane.hpp"

namespace parley::detail {

/// A rank's progress policy: an instance for each lane, and the actors that drive them. Any thread
/// may call it, without a lane.
class progress_manager {
 public:
  /// `device` is that of traffic to other hosts. `setup` must outlive it.
  progress_manager(control_plane& plane, const rank_setup& setup, std::string policy,
                   std::string device);

  /// Takes over the main lane's instance, which has started.
  void add_first(lane& driven, std::shared_ptr<progress> running);

  /// `selectors` make the lane's instances, until `remove`. Throws `failure`.
  void add(lane& driven, int makers_cpu, local_selection& selectors);

  /// From now on only those who wait on the lane drive it, and they sleep at once.
  void remove(lane& driven);

  /// Throws `failure`, and then nothing has changed.
  void change_to(const std::string& policy);

  void pause();
  void resume();

  /// Pauses for good.
  void dismiss();

  /// Whether an actor looks after every lane.
  [[nodiscard]] bool is_attentive() const noexcept { return is_attentive_; }

  void count(counters& into) const;

 private:
  struct driven_lane {
    lane* home;
    std::shared_ptr<progress> policy;
    int makers_cpu;
    local_selection* selectors;
    progress_handle* actor = nullptr;  ///< Null unless the policy runs in the background.
  };

  static std::shared_ptr<progress> make_for(const driven_lane& driven, const std::string& policy);
  void assign(driven_lane& changed);
  void add_actor(int makers_cpu);
  void set_running(bool wanted);

  control_plane& plane_;
  const rank_setup& setup_;
  std::string device_;
  std::atomic<bool> is_attentive_{false};

  mutable std::mutex mutex_;  // guards the rest; it is taken before a lane
  std::string policy_;
  std::vector<driven_lane> lanes_;
  std::vector<std::unique_ptr<progress_handle>> actors_;
  bool is_running_ = true;
  bool is_paused_ = false;
  bool is_dismissed_ = false;
};

}  // namespace parley::detail
