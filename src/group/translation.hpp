#pragma once

#include <memory>
#include <optional>

#include "group/group_state.hpp"

// Tagged messages in a group other than the world, whose ranks and contexts are not the job's.
// Every call comes with the lane held and open.
namespace parley::detail {

class receive_operation;

enum class on_match : bool { leaves, consumes };

/// Counts a message that is about to be sent, and returns its key. `to.peer` is a rank of the
/// group.
match_key translate_destination(group_state& members, match_key to);

/// Takes over a receive or probe, and returns one whose envelope has a rank of the group. The group
/// lives for as long as that may still match.
operation* translate_source(const std::shared_ptr<group_state>& members, operation& posted,
                            on_match effect);

/// See `matcher::on_put_back`. The message no longer counts as received.
std::optional<int> translate_put_back(const lane_context& groups, const receive_operation& undone);

}  // namespace parley::detail
