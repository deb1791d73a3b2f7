#include "runtime/progress_manager.hpp"

#include <sched.h>

#include <algorithm>

#include "progress/parameters.hpp"
#include "progress/placement.hpp"
#include "reactor/lane_set.hpp"

namespace parley::detail {

progress_manager::progress_manager(control_plane& plane, const rank_setup& setup,
                                   std::string policy, std::string device)
    : plane_(plane), setup_(setup), device_(std::move(device)), policy_(std::move(policy)) {}

void progress_manager::add_first(lane& driven, std::shared_ptr<progress> running) {
  const std::scoped_lock lock(mutex_);
  assign(lanes_.emplace_back(driven_lane{&driven, std::move(running), ::sched_getcpu(), &plane_}));
  set_running(true);
}

void progress_manager::add(lane& driven, int makers_cpu, local_selection& selectors) {
  const std::scoped_lock lock(mutex_);
  driven_lane added{&driven, nullptr, makers_cpu, &selectors};
  added.policy = make_for(added, policy_);
  lanes_.push_back(std::move(added));
  {
    const lane::guard held(driven);
    driven.instances().start(*lanes_.back().policy, {});
  }
  assign(lanes_.back());
}

void progress_manager::remove(lane& driven) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(lanes_, &driven, &driven_lane::home);
  if (found == lanes_.end()) return;
  if (found->actor != nullptr) found->actor->remove(driven);
  {
    const lane::guard held(driven);
    driven.instances().stop(*found->policy);
    driven.waiting().set_policy({});
  }
  lanes_.erase(found);
}

void progress_manager::change_to(const std::string& policy) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<progress>> made;
  made.reserve(lanes_.size());
  for (const driven_lane& each : lanes_) made.push_back(make_for(each, policy));

  set_running(false);
  policy_ = policy;
  for (std::size_t number = 0; number < lanes_.size(); ++number) {
    driven_lane& each = lanes_[number];
    each.policy.swap(made[number]);
    {
      const lane::guard held(*each.home);
      each.home->instances().stop(*made[number]);
      each.home->instances().start(*each.policy, {});
    }
    assign(each);
  }
  set_running(true);
}

void progress_manager::pause() {
  const std::scoped_lock lock(mutex_);
  is_paused_ = true;
  set_running(false);
}

void progress_manager::resume() {
  const std::scoped_lock lock(mutex_);
  is_paused_ = false;
  set_running(true);
}

void progress_manager::dismiss() {
  const std::scoped_lock lock(mutex_);
  is_dismissed_ = true;
  set_running(false);
}

void progress_manager::count(counters& into) const {
  const std::scoped_lock lock(mutex_);
  into.progress = policy_;
  for (const auto& each : actors_) into.progress_actors.push_back(each->count());
}

std::shared_ptr<progress> progress_manager::make_for(const driven_lane& driven,
                                                     const std::string& policy) {
  return std::static_pointer_cast<progress>(driven.selectors->make(
      progress::framework, {.component = policy, .home = driven.home, .is_by_name = true}));
}

void progress_manager::assign(driven_lane& changed) {
  const auto number = static_cast<std::size_t>(changed.home->number());
  if (!changed.policy->runs_in_background()) {
    if (changed.actor != nullptr) std::exchange(changed.actor, nullptr)->remove(*changed.home);
    return;
  }
  if (changed.actor != nullptr) return changed.actor->set_policy(*changed.home, changed.policy);
  const auto most = static_cast<std::size_t>(setup_.config[progress_parameters::actors]);
  const std::size_t index = most == 0 ? number : number % most;
  while (actors_.size() <= index) add_actor(changed.makers_cpu);
  changed.actor = actors_[index].get();
  changed.actor->add(*changed.home, changed.policy);
}

void progress_manager::add_actor(int makers_cpu) {
  cpu_bits cpus = setup_.ranks.cpus;
  try {
    cpus = place_actor(setup_.config,
                       {setup_.ranks, device_, static_cast<int>(actors_.size()), makers_cpu});
  } catch (...) {
    finding cause = caught_finding("progress.no_place");
    cause.reason = fmt::format("progress.placement={} has no effect: {}",
                               setup_.config[progress_parameters::placement], cause.reason);
    plane_.report(progress::framework, std::move(cause));
  }
  actors_.push_back(plane_.start_progress(std::move(cpus)));
  if (!is_running_) actors_.back()->pause();
}

// While no actor looks after the lanes, the threads that wait do.
void progress_manager::set_running(bool wanted) {
  wanted = wanted && !is_paused_ && !is_dismissed_;
  is_attentive_ = wanted && lanes_.front().policy->runs_in_background();
  setup_.home->siblings().set_background(is_attentive_);
  if (std::exchange(is_running_, wanted) == wanted) return;
  for (const auto& each : actors_) wanted ? each->resume() : each->pause();
}

}  // namespace parley::detail
