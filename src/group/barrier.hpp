#pragma once

#include "group/group_state.hpp"

namespace parley::detail {

/// Starts the group's next collective as a barrier. The lane is held and open.
operation* start_barrier(group_state& members);

}  // namespace parley::detail
