#pragma once

#include "parley/detail/operation.hpp"

// Operations that have failed before they began. They need no lane.
namespace parley::detail {

[[gnu::cold]] operation* refuse(const error& cause);
[[gnu::cold]] operation* refuse_for(errc code);
[[gnu::cold]] operation* refuse_rank(int rank, int size);
[[gnu::cold]] operation* refuse_tag(tag label);
[[gnu::cold]] operation* refuse_closed();

[[gnu::cold]] error no_such_rank(int rank, int size);

}  // namespace parley::detail
