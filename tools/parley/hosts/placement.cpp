#include "hosts/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace parley::tool {

slot_pool::slot_pool(std::vector<host_slots> hosts, const dealing_rule& rule)
    : hosts_(std::move(hosts)), rule_(rule) {
  for (host_slots& each : hosts_) {
    if (rule.per_host != 0) each.slots = rule.per_host;
    if (!rule.may_oversubscribe) each.most = std::min(each.most, each.slots);
    each.slots = std::min(each.slots, each.most);
  }
}

int slot_pool::slots() const {
  long all = 0;
  for (const host_slots& each : hosts_) all += each.slots;
  return static_cast<int>(std::min<long>(all, std::numeric_limits<int>::max()));
}

std::vector<std::string> slot_pool::deal(int ranks) const {
  std::vector<int> counts(hosts_.size());
  std::vector<std::size_t> turns;
  // Each pass offers every host its slots once more; a cyclic pass, or one beyond the slots, one
  // rank.
  for (int passes_over_slots = 1; std::ssize(turns) < ranks;) {
    const std::size_t before = turns.size();
    const bool is_singly = rule_.is_cyclic || (passes_over_slots > 1 && rule_.per_host == 0);
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      const long allowed =
          std::min<long>(hosts_[host].most, long{hosts_[host].slots} * passes_over_slots);
      const auto taken = std::min<long>(
          {is_singly ? 1 : allowed, allowed - counts[host], ranks - std::ssize(turns)});
      turns.insert(turns.end(), static_cast<std::size_t>(taken), host);
      counts[host] += static_cast<int>(taken);
    }
    if (turns.size() != before) continue;
    if (std::ranges::equal(counts, hosts_, {}, {}, &host_slots::most))
      throw std::runtime_error(
          fmt::format("the job has {} ranks, but its hosts may have only {}", ranks, turns.size()));
    ++passes_over_slots;
  }
  if (!rule_.is_cyclic && rule_.per_host == 0) std::ranges::sort(turns);
  std::vector<std::string> names;
  names.reserve(turns.size());
  for (const std::size_t host : turns) names.push_back(hosts_[host].name);
  return names;
}

}  // namespace parley::tool
