// How the supervisor starts jobs, and lets go of the spawned ones.
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "config/wording.hpp"
#include "run/supervisor.hpp"

namespace parley::tool {
namespace {

detail::descriptor no_input() {
  return detail::descriptor(detail::checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "open"));
}

std::string tag_for(int job, int rank) {
  return job == 0 ? fmt::format("[{}] ", rank) : fmt::format("[{}.{}] ", job, rank);
}

}  // namespace

supervisor::rank::rank(supervisor& launcher, job& its_own, int index)
    : owner(its_own),
      number(index),
      output(launcher.output_, launcher.tags_output_ ? tag_for(owner.number, index) : "",
             owner.plan.cpus.size() > 1 || owner.number != 0),
      errors(launcher.errors_, launcher.tags_output_ ? tag_for(owner.number, index) : "",
             owner.plan.cpus.size() > 1 || owner.number != 0),
      process(owner.plan, index,
              {.input = index == 0 && owner.number == 0 ? launcher.input_.open() : no_input(),
               .output = output.open(),
               .errors = errors.open(),
               .pmi = owner.pmi.open(index)}) {}

supervisor::job::job(supervisor& launcher, launch_plan wanted, int its_number, std::string parent)
    : plan(std::move(wanted)),
      number(its_number),
      pmi(plan, launcher.keeps_going_, launcher.names_, std::move(parent)) {
  for (int index = 0; index < std::ssize(plan.cpus); ++index)
    ranks.emplace_back(launcher, *this, index);
}

std::string supervisor::job::suffix() const {
  return number == 0 ? "" : fmt::format(" of spawned job {}", number);
}

std::string supervisor::job::name(const std::vector<int>& some) const {
  return detail::name_ranks(some) + suffix();
}

void supervisor::start(launch_plan plan, std::string parent) {
  running_ +=
      jobs_.emplace_back(*this, std::move(plan), jobs_started_, std::move(parent)).ranks.size();
  ++jobs_started_;
}

// The cores have been shared out already, so its ranks are not bound.
void supervisor::spawn(job& asking, pmi_server::spawn_request wanted) try {
  if (kill_time_) return;  // its parent is about to end
  launch_plan plan = jobs_.front().plan;
  plan.cpus.assign(static_cast<std::size_t>(count_ranks(wanted.programs)), {});
  plan.programs = std::move(wanted.programs);
  plan.environment.emplace_back("PMI_SPAWNED=1");
  start(std::move(plan), std::move(wanted.parent));
  for (rank& each : jobs_.front().ranks) {
    each.output.share();
    each.errors.share();
  }
  asking.pmi.answer_spawn(wanted.rank, {});
} catch (const std::exception& failed) {
  asking.pmi.answer_spawn(wanted.rank, failed.what());
}

// A program may spawn any number of jobs, one after the other.
void supervisor::retire_spawned_jobs() {
  const auto is_done = [](const rank& each) { return each.is_judged && !each.writes(); };
  jobs_.remove_if([&](const job& each) {
    if (each.number == 0 || !std::all_of(each.ranks.begin(), each.ranks.end(), is_done))
      return false;
    judge_losses(each);
    return true;
  });
}

}  // namespace parley::tool
