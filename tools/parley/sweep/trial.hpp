#pragma once

#include <optional>

#include "run/signals.hpp"
#include "sweep/results.hpp"

namespace parley::tool::sweeps {

/// Runs one point, and returns what came of it, whatever that is. If a signal asks the sweep to
/// stop, it ends the run, returns nothing, and sets `stop_signal`.
std::optional<json> run_trial(const point& cell, const std::string& parley, signal_queue& signals,
                              int& stop_signal);

}  // namespace parley::tool::sweeps
