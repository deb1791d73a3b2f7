#include "run/plan.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace parley::tool {

int count_ranks(const std::vector<planned_program>& programs) {
  constexpr int most_ranks = 65536;
  int ranks = 0;
  for (const planned_program& each : programs) {
    if (each.command.empty() || each.ranks < 1 || each.ranks > most_ranks - ranks)
      throw std::invalid_argument(fmt::format("a job can have 1 to {} ranks", most_ranks));
    ranks += each.ranks;
  }
  return ranks;
}

std::size_t launch_plan::program_of(int rank) const {
  std::size_t index = 0;
  while ((rank -= programs[index].ranks) >= 0) ++index;
  return index;
}

std::vector<int> launch_plan::ranks_on(int host) const {
  std::vector<int> ranks;
  for (int rank = 0; rank < size(); ++rank) {
    if (host_of[static_cast<std::size_t>(rank)] == host) ranks.push_back(rank);
  }
  return ranks;
}

std::set<int> launch_plan::other_hosts() const {
  std::set<int> hosts(host_of.begin(), host_of.end());
  hosts.erase(launchers_host);
  return hosts;
}

void set_variable(std::vector<std::string>& environment, const std::string& entry) {
  const std::string start = entry.substr(0, entry.find('=') + 1);
  std::erase_if(environment, [&](const std::string& each) { return each.starts_with(start); });
  environment.push_back(entry);
}

}  // namespace parley::tool
