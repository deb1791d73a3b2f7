#pragma once

#include <optional>
#include <string>
#include <vector>

#include "group/group_state.hpp"
#include "parley/detail/collective_call.hpp"

namespace parley::detail {

/// Fills `texts` with every rank's `mine`, and borrows both. The lane is held and open.
///
/// The first of several takes a turn among the group's collectives, and sets `turn`. Those that
/// follow are marked by it, so other collectives may come between them.
operation* start_gathering(group_state& members, collective_kind purpose, std::optional<int>& turn,
                           const std::string& mine, std::vector<std::string>& texts);

}  // namespace parley::detail
