#pragma once

#include "collective/collective_group.hpp"

// Collectives among the ranks of one host that go through their `shared_area`, and send no
// messages. The lane is held and open.
namespace parley::detail {

/// Whether the group's next collective is one. All ranks that have made the same calls agree.
bool takes_shared_memory(collective_group& members, const call_signature& called);

/// As `start_collective`, in a group that has an area. A short call skips all further choices.
operation* start_beside_area(collective_group& members, collective_call&& call);

/// The same for a call that takes shared memory.
operation* start_shared(collective_group& members, collective_call&& call,
                        const call_signature& called);

/// For a blocking call with a user's operation, without the lane. Waits for the operands and
/// combines them, or returns false if the call needs `start_collective`.
bool try_short_user_reduction(collective_group& members, collective_call& call);

}  // namespace parley::detail
