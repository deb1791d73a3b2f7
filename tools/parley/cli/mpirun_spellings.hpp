#pragma once

#include <string>
#include <vector>

namespace parley::tool {

/// Rewrites the option at `place` as Parley spells it, if it is Open MPI's or MPICH's. Throws
/// `CLI::ValidationError` for one of theirs that cannot be honoured.
void respell_option(std::vector<std::string>& words, std::size_t place, bool is_for_run);

}  // namespace parley::tool
