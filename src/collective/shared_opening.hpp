#pragma once

#include "collective/collective.hpp"

namespace parley::detail {

/// Gives the group's queue an area on all ranks, or has it refused on all.
routine open_shared_area(team all);

}  // namespace parley::detail
