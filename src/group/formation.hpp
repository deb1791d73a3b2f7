#pragma once

#include <vector>

#include "group/group_state.hpp"

// Making a group from another. The lane is held and open. The operation's result is a `group`.
namespace parley::detail {

operation* start_split(group_state& parent, int colour, int key);

operation* start_shrink(group_state& parent);

/// `ranks` are distinct ranks of `parent`, and the caller is among them.
operation* start_subgroup(group_state& parent, std::vector<int> ranks, tag label);

}  // namespace parley::detail
