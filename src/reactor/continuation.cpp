#include <typeindex>
#include <unordered_map>

#include "parley/detail/future_base.hpp"
#include "reactor/lane.hpp"
#include "reactor/lane_proxy.hpp"
#include "reactor/outcome.hpp"
#include "reactor/stop_plan.hpp"
#include "reactor/task_family.hpp"
#include "reactor/traced_wait.hpp"

namespace parley::detail {
namespace {

// Of a loop's functions, the first few may own its state, and the latest of each type may own what
// the steps under way refer to.
constexpr std::size_t first_steps_kept = 16;
constexpr int latest_steps_kept = 8;
constexpr std::uint32_t steps_between_shortenings = 64;

}  // namespace

continuation::continuation(future_base&& source, placement where)
    : operation(&lane_for(source)),
      source_(std::move(source)),
      where_(where),
      member_of_(task_family::current()) {
  has_sources = true;
  needs_user_code = true;
  if (this_code.step != nullptr) generation_ = this_code.step->generation_ + 1;
}

operation* continuation::start(std::unique_ptr<continuation> step) {
  const lane::guard held(*step->home);
  step->follow();
  return step.release();
}

// While the continuation runs, `source_` belongs to that thread.
operation* continuation::pending_source() const noexcept {
  return stage_ == stage::running ? nullptr : source_.pending();
}

void continuation::follow() noexcept {
  if (operation* const source = pending_source()) {
    source->follower = this;
  } else {
    advance();
  }
}

void continuation::on_complete(operation& /*source*/) noexcept { advance(); }

void continuation::advance() noexcept {
  if (stage_ == stage::before) {
    stage_ = stage::due;
    home->continuations().submit(*this, where_);
    return;
  }
  has_effect = has_taken_input_;
  const errc own = exception ? thrown : errc{};
  complete_in_chain(*this, source_.state() != nullptr ? move_outcome(source_, *this) : own);
}

bool continuation::begin_running() noexcept {
  const lane::guard held(*home);
  if (!abandoned_) {
    stage_ = stage::running;
    return true;
  }
  home->complete(*this, errc::cancelled);
  return false;
}

void continuation::discard() noexcept {
  const lane::guard held(*home);
  home->complete(*this, errc::closed);
}

void continuation::run() noexcept {
  if (!begin_running()) return;
  if (member_of_) task_family::undo_if_stopped(member_of_, source_);
  has_taken_input_ = source_.has_effect();  // which no plan reads while this runs
  if (member_of_ && has_taken_input_) member_of_->note_effect();
  future_base returned;
  const continuation* const outer = std::exchange(this_code.step, this);
  try {
    returned = invoke(std::move(source_));
    if (is_elsewhere(returned, *home)) returned = move_to(*home, std::move(returned));
  } catch (...) {
    exception = std::current_exception();
  }
  this_code.step = outer;
  std::vector<future_base> spent;  // outlives the guard
  const lane::guard held(*home);
  source_ = std::move(returned);
  stage_ = stage::after;
  if (abandoned_) return home->complete(*this, exception ? thrown : errc::cancelled);
  if (auto* const next = dynamic_cast<continuation*>(source_.pending())) {
    next->returner_ = this;
    if (next->generation_ % steps_between_shortenings == 0) shorten_loop(spent);
  }
  follow();
}

// A continuation that has returned another only passes the outcome on. In a loop these would pile
// up, so the older ones are taken out of the chain.
void continuation::shorten_loop(std::vector<future_base>& spent) noexcept {
  std::vector<continuation*> steps{this};
  // A returner that has been dropped follows no longer.
  for (const continuation* last = this;
       last->returner_ != nullptr && last->follower == last->returner_; last = last->returner_) {
    steps.push_back(last->returner_);
  }
  std::unordered_map<std::type_index, int> seen;
  for (std::size_t index = 0; index + first_steps_kept < steps.size(); ++index) {
    continuation& step = *steps[index];
    if (++seen[typeid(step)] <= latest_steps_kept) continue;
    continuation& outer = *step.returner_;
    auto& inner = static_cast<continuation&>(*step.source_.state());
    inner.follower = inner.returner_ = &outer;
    outer.has_taken_input_ |= step.has_taken_input_;
    spent.push_back(std::exchange(outer.source_, std::move(step.source_)));
    step.finished.store(true, std::memory_order_relaxed);
  }
}

bool continuation::plan_stop(stop_plan& plan) noexcept {
  // Without an operation to fail, a function that is due would run all the same.
  const bool is_certain = stage_ == stage::due && source_.state() == nullptr;
  if (stage_ == stage::running || is_certain || has_taken_input_) return false;
  plan.require(source_);
  return true;
}

wait_cause continuation::describe(int depth) const noexcept {
  constexpr std::string_view own = "continuation";
  return stage_ == stage::running ? wait_cause{own} : cause_behind(source_, home, depth, own);
}

void continuation::give_up_sources(std::vector<future_base>& taken) noexcept {
  taken.push_back(std::move(source_));
}

// The source is then dropped by its own rule. Only the application's queue can give a continuation
// back; in any other it waits for its turn, and then does nothing.
bool continuation::abandon() noexcept {
  if (stage_ == stage::running || (stage_ == stage::due && !home->continuations().erase(*this))) {
    abandoned_ = true;
    return stage_ == stage::running && this_code.what != static_cast<runnable*>(this);
  }
  if (operation* const source = pending_source()) source->follower = nullptr;
  home->complete(*this, errc::cancelled);
  return true;
}

}  // namespace parley::detail
