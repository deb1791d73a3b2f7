#include "group/losses.hpp"

#include <algorithm>

#include "group/group_state.hpp"
#include "reactor/lane_set.hpp"
#include "reactor/named_operation.hpp"
#include "reactor/peer_failure.hpp"

namespace parley::detail {
namespace {

/// Enough for what a dead rank's queues can hold. Other ranks could keep the lane busy for ever.
constexpr int polls_for_last_messages = 1024;

std::uint32_t context_for(std::uint32_t first, traffic kind) {
  return first + static_cast<std::uint32_t>(kind);
}

void mark_loss(group_state& members, int rank) {
  if (members.loss == errc{}) members.loss = loss_of(rank);
  members.lease.forfeit();
}

}  // namespace

losses::losses(lane_context& context, failure_service* failures)
    : context_(context), failures_(failures) {
  context_.home->rescue_unwinding = [this] { return release_senders(); };
}

// Survivors that all unwind from a loss would each wait for the other to receive.
bool losses::release_senders() {
  if (ranks_.empty() || failures_ == nullptr || !failures_->keeps_going()) return false;
  for (const group_state* each : context_.groups()) {
    if (each->loss != errc{}) failures_->propose(each->id, each->members->job_ranks(), {});
  }
  return true;
}

// An operation that fails may start others, or end its group. So every group knows of the loss
// before the first fails, and is looked up anew for each step.
void losses::add(int rank) {
  if (context_.is_stopped() || contains(rank)) return;
  for (int polls = 0; polls < polls_for_last_messages; ++polls) {
    if (context_.home->polling().poll_thoroughly() == 0) break;
  }
  ranks_.insert(rank);
  latest_ = loss_of(rank);
  std::vector<std::uint64_t> stricken;
  for (group_state* each : context_.groups()) {
    if (!each->members->contains(rank)) continue;
    mark_loss(*each, rank);
    stricken.push_back(each->id);
  }
  for (const auto& each : context_.services()) each->on_peer_lost(rank);
  for (const std::uint64_t id : stricken) {
    if (const group_state* const members = context_.find_group(id)) {
      ban_collectives(members->user_context, members->loss);
    }
  }
}

// Survivors meet the loss at different collectives, so none can count on another's next step.
void losses::ban_collectives(std::uint32_t first_context, errc cause) {
  matcher& matching = context_.engine->matching();
  matching.impose(context_for(first_context, traffic::user), matcher::ban::wildcards, cause);
  matching.impose(context_for(first_context, traffic::collective), matcher::ban::all, cause);
  matching.impose(context_for(first_context, traffic::window), matcher::ban::all, cause);
}

errc losses::during(const group_state& members) const noexcept {
  if (members.loss != errc{}) return members.loss;
  return ranks_.size() > members.earlier_losses ? latest_ : errc{};
}

std::vector<int> losses::among(const group_state& members) const {
  std::vector<int> found;
  for (const int rank : ranks_) {
    if (members.members->contains(rank)) found.push_back(members.rank_of(rank));
  }
  std::ranges::sort(found);
  return found;
}

void losses::examine(group_state& made) {
  made.earlier_losses = ranks_.size();
  for (const int member : among(made)) mark_loss(made, made.job_rank(member));
  if (made.loss != errc{} && !context_.is_stopped()) ban_collectives(made.user_context, made.loss);
}

void losses::abandon_contexts(std::uint32_t first, errc cause) {
  if (context_.is_stopped()) return;
  for (std::uint32_t kind = 0; kind < static_cast<std::uint32_t>(traffic::count); ++kind) {
    context_.engine->matching().impose(first + kind, matcher::ban::all, cause);
  }
}

operation* losses::propose(const group_state& members, bytes_view value, rank_values& proposals) {
  auto* const agreed = new named_operation(*context_.home, {"shrink"});
  if (context_.is_stopped()) {
    context_.home->complete(*agreed, errc::closed);
    return agreed;
  }
  proposed_.emplace(members.id, proposal{agreed, &proposals});
  failures_->propose(members.id, members.members->job_ranks(), std::string{as_text(value)});
  return agreed;
}

void losses::on_shrinking(std::uint64_t group, int lost) {
  const group_state* const members = context_.is_stopped() ? nullptr : context_.find_group(group);
  if (members == nullptr) return;
  context_.engine->matching().impose(members->user_context, matcher::ban::waiting, loss_of(lost));
  shrinking_.insert(group);
  interrupt_waits(loss_of(lost));
}

// A rank that waits in `shrink` sends nothing and unlocks nothing, in any group.
void losses::interrupt_waits(errc cause) {
  for (const auto& each : context_.services()) each->on_interruption(cause);
}

void losses::on_survivors(std::uint64_t group, rank_values proposals) {
  if (shrinking_.erase(group) != 0 && shrinking_.empty() && !context_.is_stopped())
    interrupt_waits({});
  const auto oldest = proposed_.lower_bound(group);
  if (oldest == proposed_.end() || oldest->first != group) return;
  const proposal answered = proposed_.extract(oldest).mapped();
  context_.home->siblings().note_losses_seen();
  *answered.proposals = std::move(proposals);
  context_.home->complete(*answered.agreed);
}

void losses::stop() {
  context_.home->rescue_unwinding = nullptr;
  for (const auto& [group, each] : std::exchange(proposed_, {})) {
    context_.home->complete(*each.agreed, errc::closed);
  }
}

}  // namespace parley::detail
