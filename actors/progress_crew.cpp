#include "progress_crew.hpp"

#include <sched.h>

#include "core/lane_set.hpp"
#include "core/progress_parameters.hpp"
#include "progress/placement.hpp"

namespace parley::detail {

progress_crew::progress_crew(control_plane& plane, const rank_setup& setup, std::string policy,
                             std::string device)
    : plane_(plane), setup_(setup), device_(std::move(device)), policy_(std::move(policy)) {}

void progress_crew::add_first(outfit& driven, std::shared_ptr<progress> running) {
  const std::scoped_lock lock(mutex_);
  posts_.push_back({&driven, std::move(running), ::sched_getcpu()});
  assign(0);
  start_actors();
}

void progress_crew::add(outfit& driven, int makers_cpu) {
  const std::scoped_lock lock(mutex_);
  progress& made =
      *posts_.emplace_back(post{&driven, make_for(driven, policy_), makers_cpu}).policy;
  {
    const lane::guard held(*driven.home);
    driven.started->start(made, {});
  }
  assign(posts_.size() - 1);
  start_actors();
}

void progress_crew::change_to(const std::string& policy) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<progress>> made;
  made.reserve(posts_.size());
  for (const post& each : posts_) made.push_back(make_for(*each.driven, policy));

  stop_actors();
  for (rota& each : rotas_) each.clear();
  policy_ = policy;
  for (std::size_t number = 0; number < posts_.size(); ++number) {
    post& each = posts_[number];
    each.policy.swap(made[number]);
    const lane::guard held(*each.driven->home);
    each.driven->started->stop(*made[number]);
    each.driven->started->start(*each.policy, {});
  }
  for (std::size_t number = 0; number < posts_.size(); ++number) assign(number);
  start_actors();
}

void progress_crew::pause() {
  const std::scoped_lock lock(mutex_);
  is_paused_ = true;
  stop_actors();
}

void progress_crew::resume() {
  const std::scoped_lock lock(mutex_);
  is_paused_ = false;
  start_actors();
}

void progress_crew::dismiss() {
  const std::scoped_lock lock(mutex_);
  is_dismissed_ = true;
  stop_actors();
}

void progress_crew::count(counters& into) const {
  const std::scoped_lock lock(mutex_);
  into.progress = policy_;
  for (const rota& each : rotas_) into.progress_actors.push_back(each.count());
}

std::shared_ptr<progress> progress_crew::make_for(const outfit& driven, const std::string& policy) {
  return std::static_pointer_cast<progress>(plane_.make(
      progress::framework, {.component = policy, .home = driven.home.get(), .is_by_name = true}));
}

void progress_crew::assign(std::size_t number) {
  const post& filled = posts_[number];
  if (!filled.policy->runs_in_background()) return;
  const auto most = static_cast<std::size_t>(setup_.config[progress_parameters::actors]);
  const std::size_t actor = most == 0 ? number : number % most;
  while (rotas_.size() <= actor) hire(filled.makers_cpu);
  plane_.stop_progress(rotas_[actor]);
  rotas_[actor].add(*filled.driven->home, *filled.policy);
}

void progress_crew::hire(int makers_cpu) {
  cpu_bits cpus = setup_.ranks.cpus;
  try {
    cpus = place_actor(setup_.config,
                       {setup_.ranks, device_, static_cast<int>(rotas_.size()), makers_cpu});
  } catch (...) {
    finding cause = caught_finding("progress.no_place");
    cause.reason = fmt::format("progress.placement={} has no effect: {}",
                               setup_.config[progress_parameters::placement], cause.reason);
    plane_.report(progress::framework, std::move(cause));
  }
  rotas_.emplace_back(std::move(cpus));
}

void progress_crew::stop_actors() {
  is_attentive_ = false;
  setup_.home->siblings().set_background(false);
  for (rota& each : rotas_) plane_.stop_progress(each);
}

void progress_crew::start_actors() {
  if (is_paused_ || is_dismissed_) return;
  for (rota& each : rotas_) {
    if (!each.empty()) plane_.start_progress(each);
  }
  is_attentive_ = posts_.front().policy->runs_in_background();
  setup_.home->siblings().set_background(is_attentive_);
}

}  // namespace parley::detail
