// How the ranks of a plan become processes on one host.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include <filesystem>

#include "run/plan.hpp"

namespace parley::tool {

rank_starter::rank_starter(const launch_plan& plan, const inheritance& inherited, int host)
    : plan_(plan), inherited_(inherited) {
  const std::vector<int> ranks = plan.ranks_on(host);
  std::vector<cpu_mask> masks = share_cpus(static_cast<int>(ranks.size()), plan.binding);
  for (std::size_t place = 0; place < ranks.size(); ++place)
    cpus_[ranks[place]] = std::move(masks[place]);
}

std::unique_ptr<local_process> rank_starter::start(int rank, const rank_descriptors& ends,
                                                   bool takes_terminal) const {
  const planned_program& own = plan_.programs[plan_.program_of(rank)];
  if (!own.folder.empty() && !std::filesystem::is_directory(own.folder))
    throw std::runtime_error(fmt::format("there is no folder '{}' to run in", own.folder));
  process_order order{.command = own.command,
                      .environment = plan_.environment,
                      .folder = own.folder,
                      .cpus = cpus_.at(rank),
                      .streams = {ends.input.get(), ends.output.get(), ends.errors.get()},
                      .kept_open = ends.pmi.get(),
                      .takes_terminal = takes_terminal};
  if (!own.folder.empty())
    set_variable(order.environment, "PWD=" + std::filesystem::canonical(own.folder).string());
  for (const std::string& each : own.variables) set_variable(order.environment, each);
  order.environment.push_back(fmt::format("PMI_FD={}", ends.pmi.get()));
  order.environment.push_back(fmt::format("PMI_RANK={}", rank));
  order.environment.push_back(fmt::format("PMI_SIZE={}", plan_.size()));
  order.environment.push_back(
      fmt::format("PMI_LOCAL_RANK={}", std::distance(cpus_.begin(), cpus_.find(rank))));
  if (rank == plan_.debugged)
    order.command.insert(order.command.begin(), {"gdb", "--quiet", "--return-child-result", "-ex",
                                                 "set print thread-events off", "--args"});
  return std::make_unique<local_process>(std::move(order), inherited_);
}

std::string rank_starter::report_bindings() const {
  utsname system{};
  ::uname(&system);
  std::string lines;
  for (const auto& [rank, cpus] : cpus_)
    lines += fmt::format("parley: rank {} on {} {}\n", rank, system.nodename,
                         cpus.empty() ? "is not bound" : "is bound to " + describe_cpus(cpus));
  return lines;
}

detail::descriptor no_input() {
  return detail::descriptor(detail::checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "open"));
}

}  // namespace parley::tool
