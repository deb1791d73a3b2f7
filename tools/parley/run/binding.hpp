#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace parley::tool {

/// A set of CPUs as `sched_setaffinity` takes it. Empty leaves a rank unbound.
using cpu_mask = std::vector<unsigned long>;

enum class cpu_unit : std::uint8_t { none, share, thread, core, cache, numa, package };

struct binding_rule {
  cpu_unit to = cpu_unit::share;
  cpu_unit dealt_over = cpu_unit::none;  ///< A host's ranks go to these in turn.
  int width = 0;                         ///< The cores or threads of each rank, if that is given.
};

/// For a host's ranks, out of the CPUs that this process may use.
///
/// A `share` is an equal run of neighbouring cores. With too few cores it is one of hardware
/// threads, and with too few of those nobody is bound. Throws if there is no room for `width`.
std::vector<cpu_mask> share_cpus(int ranks, const binding_rule& rule);

/// `CPUs 0-3,8`.
std::string describe_cpus(const cpu_mask& cpus);

}  // namespace parley::tool
