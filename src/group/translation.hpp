#pragma once

#include <optional>

#include "group/group_state.hpp"

// Tagged messages in a group other than the world, whose ranks and contexts are not the job's.
// Every call comes with the lane held and open.
namespace parley::detail {

enum class on_match : bool { leaves, consumes };

/// Counts a message that is about to be sent, and returns its key. `to.peer` is a rank of the
/// group.
inline match_key translate_destination(group_state& members, match_key to) noexcept {
  ++members.sent;
  return members.key_to(to.peer, traffic::user, to.tag);
}

/// Gives the envelope of a receive or probe a rank of the group. The group is not dropped for as
/// long as that may still match.
void translate_source(group_state& members, receive_operation& posted, on_match effect) noexcept;

/// The same for a receive that is not done.
inline void translate_source_later(group_state& members, receive_operation& posted,
                                   on_match effect) noexcept {
  posted.group_id = members.id;
  posted.counts_as_received = effect == on_match::consumes;
  posted.scope = &members;
  ++members.open_receives;
}

/// See `matcher::on_put_back`. The message no longer counts as received.
std::optional<int> translate_put_back(const lane_context& groups, const receive_operation& undone);

}  // namespace parley::detail
