// How the supervisor starts jobs, and lets go of the spawned ones.
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "config/wording.hpp"
#include "run/supervisor.hpp"

namespace parley::tool {
namespace {

std::string tag_for(int job, int rank) {
  return job == 0 ? fmt::format("[{}] ", rank) : fmt::format("[{}.{}] ", job, rank);
}

}  // namespace

supervisor::rank::rank(supervisor& launcher, job& its_own, int index, const rank_starter& starter)
    : owner(its_own),
      number(index),
      output(launcher.output_, launcher.tags_output_ ? tag_for(owner.number, index) : "",
             owner.plan.size() > 1 || owner.number != 0),
      errors(launcher.errors_, launcher.tags_output_ ? tag_for(owner.number, index) : "",
             owner.plan.size() > 1 || owner.number != 0) {
  const bool reads_input = owner.number == 0 && index == std::max(owner.plan.debugged, 0);
  if (host() != launch_plan::launchers_host) {
    process = launcher.hosts_.expect(
        host(), index, {reads_input ? &launcher.input_ : nullptr, output, errors, owner.pmi});
  } else if (is_debugged() && has_terminal()) {
    const auto copy_of = [](int stream) {
      return detail::descriptor(detail::checked(::fcntl(stream, F_DUPFD_CLOEXEC, 0), "dup"));
    };
    process = starter.start(index,
                            {copy_of(STDIN_FILENO), copy_of(STDOUT_FILENO), copy_of(STDERR_FILENO),
                             owner.pmi.open(index)},
                            true);
  } else {
    process = starter.start(index, {reads_input ? launcher.input_.open() : no_input(),
                                    output.open(), errors.open(), owner.pmi.open(index)});
  }
}

supervisor::job::job(supervisor& launcher, launch_plan wanted, int its_number, std::string parent)
    : plan(std::move(wanted)),
      number(its_number),
      pmi(plan, launcher.keeps_going_, launcher.names_, std::move(parent)) {
  const rank_starter starter(plan, launcher.inherited_, launch_plan::launchers_host);
  for (int index = 0; index < plan.size(); ++index)
    ranks.emplace_back(launcher, *this, index, starter);
  const std::string elsewhere = launcher.hosts_.start(plan);
  if (launcher.reports_bindings_)
    launcher.errors_.add(this, "", starter.report_bindings() + elsewhere);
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
  const std::vector<std::string> variables =
      asking.plan.programs[asking.plan.program_of(wanted.rank)].variables;
  plan.programs.clear();
  for (const experimental::program& each : wanted.programs)
    plan.programs.push_back({each.command, each.ranks, each.folder, variables});
  plan.host_of = hosts_for_spawned(count_ranks(plan.programs));
  plan.binding.to = cpu_unit::none;
  plan.debugged = -1;
  plan.environment.emplace_back("PMI_SPAWNED=1");
  hosts_.reach(plan);
  start(std::move(plan), std::move(wanted.parent));
  for (rank& each : jobs_.front().ranks) {
    each.output.share();
    each.errors.share();
  }
  asking.pmi.answer_spawn(wanted.rank, {});
} catch (const std::exception& failed) {
  asking.pmi.answer_spawn(wanted.rank, failed.what());
}

// Each goes to the host whose slots are the least full.
std::vector<int> supervisor::hosts_for_spawned(int ranks) {
  std::erase_if(slots_, [this](const auto& each) {
    return each.first != launch_plan::launchers_host && hosts_.is_lost(each.first);
  });
  std::map<int, double> taken;
  for_each_rank([&](const rank& each) { taken[each.host()] += each.is_judged ? 0 : 1; });
  std::vector<int> chosen;
  while (std::ssize(chosen) < ranks) {
    const auto emptiest = std::ranges::min_element(
        slots_, {}, [&](const auto& each) { return taken[each.first] / each.second; });
    ++taken[chosen.emplace_back(emptiest->first)];
  }
  std::ranges::sort(chosen);
  return chosen;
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
