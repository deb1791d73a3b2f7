#pragma once

#include <vector>

namespace parley::tool {

/// A set of CPUs as `sched_setaffinity` takes it. Empty leaves a rank unbound.
using cpu_mask = std::vector<unsigned long>;

/// Gives each rank an equal run of neighbouring cores, out of those that this process may use. With
/// too few cores it shares out their hardware threads, and with too few of those it binds nobody.
std::vector<cpu_mask> share_cores(int ranks);

}  // namespace parley::tool
