#pragma once

#include <string>

#include "group/group_state.hpp"
#include "parley/counters.hpp"

namespace parley::detail {

/// With the lane held and open.
counters::lane count_lane(const lane_context& context);

/// Adds what an earlier context of the same lane has counted.
void add_earlier(counters::lane& later, const counters::lane& earlier);

/// The file that a rank writes as it ends.
std::string to_json(const counters& counted, const job& ranks);

}  // namespace parley::detail
