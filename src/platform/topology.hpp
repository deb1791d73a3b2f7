#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "parley/component/job.hpp"
#include "parley/component/settings.hpp"

// Where a rank's CPUs and devices lie in its machine. The module `hwloc` answers.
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

struct device_distances {
  /// For each device, the CPUs in the smallest part of the machine that holds it and the rank.
  std::vector<int> spans;
  std::size_t cores_before = 0;  ///< Those of the job's that precede this rank's first.
  std::size_t own_cores = 1;
  std::size_t all_cores = 1;  ///< Of the job, on this machine.
};

struct topology_entry {
  cpu_bits (*place)(const std::string& wanted, const placement_question& asked);
  device_distances (*measure)(const job& ranks, const std::vector<std::string>& cpu_lists);
};

/// Throws `failure`.
const topology_entry& topology_module(const settings& config);

/// Orders devices, each given by its `local_cpulist` in sysfs: the nearest to this rank's cores
/// comes first, and the ranks of a host begin at different ones of those that are as near.
std::vector<std::size_t> nearest_first(const settings& config, const job& ranks,
                                       const std::vector<std::string>& cpu_lists);

}  // namespace parley::detail
