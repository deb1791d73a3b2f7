#pragma once

#include <string>
#include <vector>

#include "group/rank_services.hpp"

namespace parley::detail {

/// What a rank's pending operations wait for, and from whom, in a few lines. Ranks are the job's.
/// The lane is held.
std::vector<std::string> describe_waits(const rank_services& services);

}  // namespace parley::detail
