#pragma once

#include <memory>

#include "group/group_state.hpp"

// Tagged messages in a group other than the world, whose ranks and contexts are not the job's.
// Every call comes with the lane held and open.
namespace parley::detail {

enum class on_match : bool { leaves, consumes };

/// `to.peer` is a rank of the group.
operation* send_translated(group_state& members, match_key to, bytes_view data);

/// Takes over a receive or probe, and returns one whose envelope has a rank of the group. The group
/// lives for as long as that may still match.
operation* translate_source(const std::shared_ptr<group_state>& members, operation& posted,
                            on_match effect);

}  // namespace parley::detail
