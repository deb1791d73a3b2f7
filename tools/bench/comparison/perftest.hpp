#pragma once

#include <string>
#include <vector>

#include "harness/series.hpp"

namespace parley::bench {

/// Makes a few short runs of the `ucx_perftest` at `program` for each of the benchmarks `names`,
/// over `transports`. Throws unless loopback is the only network, since its server listens on all.
std::vector<series> run_perftest(const std::string& program, const std::string& transports,
                                 const std::vector<std::string>& names);

}  // namespace parley::bench
