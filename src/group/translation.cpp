#include "group/translation.hpp"

#include "messaging/matcher.hpp"
#include "reactor/peer_failure.hpp"

namespace parley::detail {
namespace {

void note_match(group_state& members, operation& ended, on_match effect) noexcept {
  if (ended.failure == errc::cancelled || ended.failure == errc::closed ||
      is_peer_failure(ended.failure))
    return;
  ended.received.source = members.rank_of(ended.received.source);
  if (effect == on_match::consumes) ++members.received;
}

class translated_receive final : public operation, private observer {
 public:
  translated_receive(std::shared_ptr<group_state> members, operation& posted, on_match effect)
      : operation(posted.home), members_(std::move(members)), posted_(&posted), effect_(effect) {
    posted.follower = this;
  }

  bool cancel() noexcept override { return posted_->cancel(); }
  bool plan_stop(stop_plan& plan) noexcept override { return posted_->plan_stop(plan); }

 private:
  void on_complete(operation& posted) noexcept override {
    note_match(*members_, posted, effect_);
    received = posted.received;
    attached = std::move(posted.attached);
    home->complete(*this, posted.failure);
  }

  std::shared_ptr<group_state> members_;
  std::unique_ptr<operation> posted_;
  on_match effect_;
};

}  // namespace

match_key translate_destination(group_state& members, match_key to) {
  ++members.sent;
  return members.key_to(to.peer, traffic::user, to.tag);
}

operation* translate_source(const std::shared_ptr<group_state>& members, operation& posted,
                            on_match effect) {
  static_cast<receive_operation&>(posted).group_id = members->id;
  if (!posted.done()) return new translated_receive(members, posted, effect);
  note_match(*members, posted, effect);
  return &posted;
}

std::optional<int> translate_put_back(const lane_context& groups, const receive_operation& undone) {
  group_state* const members = groups.find_group(undone.group_id);
  if (members == nullptr || members->is_retiring) return std::nullopt;
  --members->received;
  return members->job_rank(undone.received.source);
}

}  // namespace parley::detail
