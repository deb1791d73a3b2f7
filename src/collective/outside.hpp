#pragma once

#include "collective/collective_group.hpp"

// Collectives by the algorithms of a component, which the group's tuning has. The lane is held and
// open.
namespace parley::detail {

bool is_taken_outside(const collective_group& members, const collective_call& call) noexcept;

/// As `start_collective`.
operation* start_outside(collective_group& members, collective_call&& call);

}  // namespace parley::detail
