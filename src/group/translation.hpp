#pragma once

#include <optional>

#include "group/group_state.hpp"

// Tagged messages in a group other than the world, whose ranks and contexts are not the job's.
// Every call comes with the lane held and open.
namespace parley::detail {

enum class on_match : bool { leaves, consumes };

/// Counts a message that is about to be sent, and returns its key. `to.peer` is a rank of the
/// group.
match_key translate_destination(group_state& members, match_key to);

/// Gives the envelope of a receive or probe a rank of the group. The group is not dropped for as
/// long as that may still match.
void translate_source(group_state& members, receive_operation& posted, on_match effect) noexcept;

/// See `matcher::on_put_back`. The message no longer counts as received.
std::optional<int> translate_put_back(const lane_context& groups, const receive_operation& undone);

}  // namespace parley::detail
