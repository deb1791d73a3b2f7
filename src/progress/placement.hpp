#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "parley/component/job.hpp"
#include "parley/component/settings.hpp"

namespace parley::detail {

/// A bit for each CPU.
using cpu_bits = std::vector<std::uint64_t>;

/// All that decides where a progress actor runs.
struct placement_question {
  const job& ranks;
  std::string device;  ///< That of traffic to other hosts, if any.
  int actor;           ///< Its number within the rank.
  int makers_cpu;      ///< Where the thread ran that made its lane.
};

/// The CPUs that `progress.placement` gives it. Throws `failure` if the machine has none such.
cpu_bits place_actor(const settings& config, const placement_question& asked);

/// What the module `hwloc` offers.
struct topology_entry {
  cpu_bits (*place)(const std::string& wanted, const placement_question& asked);
};

}  // namespace parley::detail
