#include "group/losses.hpp"

#include <algorithm>

#include "call/service.hpp"
#include "core/absence.hpp"
#include "core/lane_set.hpp"
#include "messaging/matcher.hpp"
#include "window/service.hpp"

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

losses::losses(rank_services services, overseer* judge)
    : services_(std::move(services)), judge_(judge) {
  services_.home->rescue_unwinding = [this] { return release_senders(); };
}

// Survivors that all unwind from a loss would each wait for the other to receive.
bool losses::release_senders() {
  if (ranks_.empty() || judge_ == nullptr || !judge_->keeps_going()) return false;
  for (const group_state* each : services_.calls->groups()) {
    if (each->loss != errc{}) judge_->propose(each->id, each->members->job_ranks(), {});
  }
  return true;
}

// An operation that fails may start others, or end its group. So every group knows of the loss
// before the first fails, and is looked up anew for each step.
void losses::add(int rank) {
  if (is_stopped_ || contains(rank)) return;
  for (int polls = 0; polls < polls_for_last_messages; ++polls) {
    if (services_.home->poll_thoroughly() == 0) break;
  }
  ranks_.insert(rank);
  latest_ = loss_of(rank);
  std::vector<std::uint64_t> stricken;
  for (group_state* each : services_.calls->groups()) {
    if (!each->members->contains(rank)) continue;
    mark_loss(*each, rank);
    stricken.push_back(each->id);
  }
  services_.engine->lose(rank);
  services_.windows->lose(rank);
  for (const std::uint64_t id : stricken) {
    services_.calls->lose(id, rank);
    if (const group_state* const members = services_.calls->find(id)) {
      ban_collectives(members->user_context, members->loss);
    }
  }
}

// Survivors meet the loss at different collectives, so none can count on another's next step.
void losses::ban_collectives(std::uint32_t first_context, errc cause) {
  matcher& matching = services_.engine->matching();
  matching.impose(context_for(first_context, traffic::user), matcher::ban::wildcards, cause);
  matching.impose(context_for(first_context, traffic::collective), matcher::ban::all, cause);
  matching.impose(context_for(first_context, traffic::window), matcher::ban::all, cause);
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
  if (made.loss != errc{} && !is_stopped_) ban_collectives(made.user_context, made.loss);
}

void losses::abandon_contexts(std::uint32_t first, errc cause) {
  if (is_stopped_) return;
  for (std::uint32_t kind = 0; kind < static_cast<std::uint32_t>(traffic::count); ++kind) {
    services_.engine->matching().impose(first + kind, matcher::ban::all, cause);
  }
}

operation* losses::propose(const group_state& members, bytes_view value, tally& proposals) {
  auto* const agreed = new operation(services_.home.get());
  if (is_stopped_) {
    services_.home->complete(*agreed, errc::closed);
    return agreed;
  }
  proposed_.emplace(members.id, proposal{agreed, &proposals});
  judge_->propose(members.id, members.members->job_ranks(),
                  {reinterpret_cast<const char*>(value.data()), value.size()});
  return agreed;
}

void losses::on_shrinking(std::uint64_t group, int lost) {
  const group_state* const members = is_stopped_ ? nullptr : services_.calls->find(group);
  if (members == nullptr) return;
  services_.engine->matching().impose(members->user_context, matcher::ban::waiting, loss_of(lost));
  shrinking_.insert(group);
  interrupt_waits(loss_of(lost));
}

// A rank that waits in `shrink` sends nothing and unlocks nothing, in any group. Those without a
// lost rank may be another thread's, and are left alone. Zero ends that.
void losses::interrupt_waits(errc cause) {
  std::set<std::uint32_t> contexts;
  for (const group_state* each : services_.calls->groups()) {
    if (cause != errc{} && each->loss != errc{}) contexts.insert(each->user_context);
  }
  services_.engine->matching().interrupt(std::move(contexts), cause);
  services_.windows->interrupt(cause != errc{});
}

void losses::on_survivors(std::uint64_t group, tally proposals) {
  if (shrinking_.erase(group) != 0 && shrinking_.empty() && !is_stopped_) interrupt_waits({});
  const auto oldest = proposed_.lower_bound(group);
  if (oldest == proposed_.end() || oldest->first != group) return;
  const proposal answered = proposed_.extract(oldest).mapped();
  services_.home->siblings().note_losses_seen();
  *answered.proposals = std::move(proposals);
  services_.home->complete(*answered.agreed);
}

void losses::stop() {
  is_stopped_ = true;
  services_.home->rescue_unwinding = nullptr;
  for (const auto& [group, each] : std::exchange(proposed_, {})) {
    services_.home->complete(*each.agreed, errc::closed);
  }
}

}  // namespace parley::detail
