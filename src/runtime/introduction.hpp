#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "parley/component/job.hpp"
#include "parley/verdict.hpp"
#include "selection/rank_values.hpp"

namespace parley::detail {

/// A limit on the CPU time of a control group and all below it.
struct cpu_quota {
  std::string group;
  double cpus = 0;
};

/// What a rank tells all others before anything else.
struct introduction {
  std::string host_identity;  ///< Equal for ranks that can share memory.
  std::string kernel;         ///< Equal for ranks that draw on the same CPUs.
  std::string host_name;
  std::vector<std::pair<std::string, std::string>> addresses =
      {};                               ///< With their interfaces; not loopback's.
  std::vector<std::uint64_t> affinity;  ///< A bit for each CPU that the rank may run on.
  std::optional<cpu_quota> quota;
  bool wants_explanation = false;
  bool wants_thorough_probes = false;
  std::uint64_t key_low = 0;  ///< The job's key, which rank 0 makes.
  std::uint64_t key_high = 0;
};

introduction introduce_this_process(int rank);

/// The tightest quota on the cgroup `group` and its ancestors, below the folder `mount`.
std::optional<cpu_quota> tightest_quota(const std::string& mount, std::string group);

/// In parts: what the ranks of a host have in common, what those in the same place on each host
/// have, and the key.
inline constexpr std::size_t introduction_parts = 3;
std::vector<std::string> pack_introduction(const introduction& self);

/// What follows from the introductions of all ranks.
struct job_layout {
  job ranks;
  std::vector<verdict::host> hosts;
  bool explains = false;
  bool thorough = false;
};

/// The introductions are the first columns of `all`.
job_layout make_layout(const rank_table& all, int rank);

}  // namespace parley::detail
