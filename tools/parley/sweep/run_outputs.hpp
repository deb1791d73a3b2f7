#pragma once

#include <string>

#include "sweep/plan.hpp"

namespace parley::tool::sweeps {

/// Gives one run its own place for the counters and the trace that `cell` asks for, by whatever
/// means, so that it replaces no other run's. Removes the parts of a trace that an earlier attempt
/// at the same run has left. Returns those places, by the name of their field in the results.
named_values separate_outputs(point& cell, const std::string& run_name);

/// The `component_path` that the run will have, by whatever means.
std::string component_path_of(point cell);

}  // namespace parley::tool::sweeps
