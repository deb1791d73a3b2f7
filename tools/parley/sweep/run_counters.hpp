#pragma once

#include <filesystem>

#include "sweep/results.hpp"

namespace parley::tool::sweeps {

/// What the results keep of the ranks' files in a folder of counters, or null if it has none. It
/// knows few fields by name, so that it carries those of any release.
json counters_in(const std::filesystem::path& folder);

}  // namespace parley::tool::sweeps
