#include "reactor/stop_plan.hpp"

#include <sched.h>

#include <algorithm>
#include <array>

#include "reactor/lane_set.hpp"
#include "reactor/outcome.hpp"

namespace parley::detail {
namespace {

/// An operation that is done may have outlived its runtime, or never have had a lane.
bool is_running(const lane* home) noexcept {
  const lane* const first = lane::main();
  return first != nullptr && std::ranges::count(first->siblings().all(), home) != 0;
}

void take_steps(std::vector<stop_plan::action>& steps) {
  for (const stop_plan::action& each : std::exchange(steps, {})) each();
}

}  // namespace

stop_outcome stop_plan::carry_out(const future_base& whole, stop_cause cause, lane& held) noexcept {
  stop_plan plan(cause, held);
  const stop_outcome outcome = plan.attempt(whole);
  take_steps(plan.cleanups_);
  return outcome;
}

stop_outcome stop_plan::carry_out(const future_base& whole, stop_cause cause) noexcept {
  for (;; sched_yield()) {
    lane* const first = whole.pending() != nullptr ? whole.state()->home : lane::main();
    if (first == nullptr) return stop_outcome::refused;
    const lane::guard held(*first);
    const stop_outcome outcome = carry_out(whole, cause, *first);
    if (outcome != stop_outcome::contended) return outcome;
  }
}

stop_outcome stop_plan::attempt(const future_base& whole) {
  if (!visit_all(whole)) {
    if (!request_) return refusal_;
    request_();
    return stop_outcome::requested;
  }
  // With nothing left to wait for, the result is there or about to be.
  if (cancellations_.empty() && cause_ != stop_cause::loser && !whole.is_loser()) {
    return stop_outcome::refused;
  }
  cause_ = stop_cause::loser;
  const std::vector<const future_base*> losers = std::exchange(losers_, {});
  for (const future_base* each : losers) {
    // One that could be undone only later would be out of its order by then.
    if (!visit_all(*each) && refusal_ != stop_outcome::refused) return refusal_;
  }
  for (const future_base* each : losers) each->set_loser(true);
  commit();
  return stop_outcome::stopped;
}

// Leaves the plan as it was if it fails.
bool stop_plan::visit_all(const future_base& whole) {
  const std::array sizes{ended_.size(), preparations_.size(), cancellations_.size(),
                         undoings_.size()};
  unvisited_ = {&whole};
  while (!unvisited_.empty()) {
    const future_base& next = *unvisited_.back();
    unvisited_.pop_back();
    if (visit(next)) continue;
    ended_.resize(sizes[0]);
    preparations_.resize(sizes[1]);
    cancellations_.resize(sizes[2]);
    undoings_.resize(sizes[3]);
    return false;
  }
  return true;
}

bool stop_plan::visit(const future_base& next) {
  operation* const state = next.state();
  if (state == nullptr) return !next.has_effect();
  const bool has_lane = !state->done() || is_running(state->home);
  if (has_lane && !take(*state->home)) return refuse(stop_outcome::contended);
  if (!state->done()) return state->plan_stop(*this);
  if (state->failure != errc{}) {
    // Whoever gets a time-out may well try again.
    if (code_of(*state) == errc::timed_out) ended_.push_back(state);
    return true;
  }
  ended_.push_back(state);
  const bool can_say = has_lane || (state->home == nullptr && state->has_sources);
  return (can_say && state->plan_stop(*this)) || !next.has_effect();
}

// The holder of another lane may be trying for one of these, so nobody waits.
bool stop_plan::take(lane& wanted) {
  if (std::ranges::count(held_, &wanted) != 0) return true;
  if (!guards_.emplace_front(wanted, lane::guard::if_free{})) return false;
  held_.push_back(&wanted);
  return true;
}

void stop_plan::commit() {
  for (operation* each : std::exchange(ended_, {})) {
    each->failure = errc::cancelled;
    each->exception = nullptr;
  }
  take_steps(preparations_);
  take_steps(cancellations_);
  take_steps(undoings_);
}

void stop_plan::require_all(std::span<const future_base* const> sources) {
  is_joint_ = is_joint_ || sources.size() > 1;
  unvisited_.insert(unvisited_.end(), sources.rbegin(), sources.rend());
}

bool stop_plan::cancel_if_pending(operation& waiting) {
  if (!waiting.done()) cancel([&waiting] { waiting.cancel(); });
  return true;
}

bool stop_plan::request(action step) {
  if (cause_ == stop_cause::time_limit && !is_joint_) request_ = std::move(step);
  return false;
}

bool stop_plan::refuse(stop_outcome why) noexcept {
  refusal_ = why;
  return false;
}

}  // namespace parley::detail
