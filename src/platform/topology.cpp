#include "platform/topology.hpp"

#include <algorithm>
#include <numeric>

#include "config/module.hpp"
#include "parley/component/finding.hpp"

namespace parley::detail {
namespace {

// Loading hwloc and reading the topology takes longer than the rest of a small job's start.
const loadable_module hwloc_module{
    {.name = "hwloc", .library = "hwloc", .package = "libhwloc-dev"}};

device_distances distances_of(const settings& config, const job& ranks,
                              const std::vector<std::string>& cpu_lists) {
  try {
    if (cpu_lists.size() > 1 && ranks.cpus != ranks.cpus_of_machine) {
      return topology_module(config).measure(ranks, cpu_lists);
    }
  } catch (const failure&) {
    // Without hwloc all are as near, as they are for a rank that is not bound.
  }
  return {.spans = std::vector<int>(cpu_lists.size())};
}

}  // namespace

const topology_entry& topology_module(const settings& config) {
  return hwloc_module.entry<topology_entry>(config);
}

std::vector<std::size_t> nearest_first(const settings& config, const job& ranks,
                                       const std::vector<std::string>& cpu_lists) {
  const device_distances found = distances_of(config, ranks, cpu_lists);
  // Ranks with cores of their own differ in the first term, and those that share them in the
  // second.
  const auto before_on_host =
      static_cast<std::size_t>(std::count(ranks.host_of.begin(), ranks.host_of.begin() + ranks.rank,
                                          ranks.host_of[static_cast<std::size_t>(ranks.rank)]));
  const std::size_t turn =
      found.cores_before / found.own_cores +
      before_on_host / std::max<std::size_t>(found.all_cores / found.own_cores, 1);

  std::vector<std::size_t> order(cpu_lists.size());
  std::iota(order.begin(), order.end(), 0);
  const auto span_of = [&](std::size_t index) { return found.spans[index]; };
  std::ranges::stable_sort(order, {}, span_of);
  for (auto first = order.begin(); first != order.end();) {
    const auto count = std::ranges::count(found.spans, span_of(*first));
    std::rotate(first, first + static_cast<std::ptrdiff_t>(turn) % count, first + count);
    first += count;
  }
  return order;
}

}  // namespace parley::detail
