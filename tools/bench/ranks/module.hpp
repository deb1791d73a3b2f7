#pragma once

#include <vector>

#include "harness/workloads.hpp"
#include "parley/group.hpp"

namespace parley::bench {

/// A workload that needs another library. It is a module, so that no other job pays for loading
/// that.
using module_workload = void(const group& world, session& pair, const order& asked,
                             std::vector<series>& results);

}  // namespace parley::bench
