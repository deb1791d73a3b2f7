#pragma once

#include <iosfwd>

#include "sweep/results.hpp"

namespace parley::tool::sweeps {

/// A line for each figure, or for each run that has none, with all that is known of it.
void write_csv(std::ostream& file, const json& results);

}  // namespace parley::tool::sweeps
