#pragma once

#include "base/trace/format.hpp"
#include "messaging/messaging.hpp"
#include "reactor/lane.hpp"

namespace parley::detail::trace {

/// Compares each host's clock with rank 0's, by round trips along a binary tree of hosts. The first
/// rank of each takes part, and waits for its neighbours in the tree; the others get an empty
/// sample at once. So does one that has lost a rank. Call it without the lane.
clock_sample compare_clocks(lane& home, messaging& engine, const job& ranks);

}  // namespace parley::detail::trace
