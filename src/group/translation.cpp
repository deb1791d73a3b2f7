#include "group/translation.hpp"

#include "messaging/matcher.hpp"
#include "reactor/peer_failure.hpp"

namespace parley::detail {
namespace {

void note_match(group_state& members, receive_operation& ended) noexcept {
  if (ended.failure == errc::cancelled || ended.failure == errc::closed ||
      is_peer_failure(ended.failure))
    return;
  ended.received.source = members.rank_of(ended.received.source);
  if (ended.counts_as_received) ++members.received;
}

}  // namespace

void group_state::complete(receive_operation& ended) noexcept {
  note_match(*this, ended);
  home->complete(ended, ended.failure);
  if (--open_receives == 0 && has_no_copies) drop();
}

void translate_source(group_state& members, receive_operation& posted, on_match effect) noexcept {
  if (!posted.done()) return translate_source_later(members, posted, effect);
  posted.group_id = members.id;
  posted.counts_as_received = effect == on_match::consumes;
  note_match(members, posted);
}

std::optional<int> translate_put_back(const lane_context& groups, const receive_operation& undone) {
  group_state* const members = groups.find_group(undone.group_id);
  if (members == nullptr || members->is_retiring) return std::nullopt;
  --members->received;
  return members->job_rank(undone.received.source);
}

}  // namespace parley::detail
