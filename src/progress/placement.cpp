#include "progress/placement.hpp"

#include "config/module.hpp"
#include "progress/parameters.hpp"

namespace parley::detail {
namespace {

// Loading hwloc and reading the topology takes longer than the rest of a small job's start.
const loadable_module topology_module{
    {.name = "hwloc", .library = "hwloc", .package = "libhwloc-dev"}};

}  // namespace

cpu_bits place_actor(const settings& config, const placement_question& asked) {
  const std::string& wanted = config[progress_parameters::placement];
  if (wanted == "any") return asked.ranks.cpus;
  return topology_module.entry<topology_entry>(config).place(wanted, asked);
}

}  // namespace parley::detail
