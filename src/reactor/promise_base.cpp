#include "parley/detail/promise_base.hpp"

#include <sched.h>

#include "reactor/lane.hpp"
#include "reactor/stop_plan.hpp"
#include "reactor/task_family.hpp"
#include "reactor/traced_wait.hpp"

namespace parley::detail {

class promise_base::promised final : public operation {
 public:
  enum class producer : unsigned char { promise, waiting_task, running_code };

  promised(promise_base& owner, producer first)
      : operation(owner.home_.get()), kind(first), owner_(owner) {
    needs_user_code = true;
  }

  bool cancel() noexcept override {
    owner_.operation_ = nullptr;
    owner_.hold_.release_with(*home);
    home->complete(*this, errc::cancelled);
    return true;
  }

  // The promise needs the lane to end, so it is there for as long as this is pending.
  bool plan_stop(stop_plan& plan) noexcept override {
    if (done()) return kind == producer::promise;
    switch (kind) {
      case producer::promise: return plan.may_stop_waiting() && plan.cancel_if_pending(*this);
      case producer::waiting_task: return plan_to_withdraw_task(plan);
      default: return plan_to_stop_awaited(plan);
    }
  }

  // As in `plan_to_stop_awaited`, the producer cannot go on while this has the pointer.
  [[nodiscard]] wait_cause describe(int depth) const noexcept override {
    const std::string_view own = kind == producer::promise ? "promise" : "task";
    const future_base* const source = owner_.awaited_.exchange(nullptr, std::memory_order_acquire);
    if (source == nullptr) return {own};
    const wait_cause cause = cause_behind(*source, home, depth, own);
    owner_.awaited_.store(source, std::memory_order_release);
    return cause;
  }

  producer kind;

 private:
  bool plan_to_withdraw_task(stop_plan& plan) noexcept {
    if (plan.cause() == stop_cause::loser && !this_code.is_stopped) return false;
    if (plan.cause() == stop_cause::time_limit) {
      plan.require_all(owner_.inputs_);
    } else {
      for (const future_base* each : owner_.inputs_) plan.drop_as_loser(*each);
    }
    return plan.cancel_if_pending(*this);
  }

  // While the plan has the pointer, the producer cannot go on.
  bool plan_to_stop_awaited(stop_plan& plan) noexcept {
    promise_base& own = owner_;
    const future_base* const source = own.awaited_.exchange(nullptr, std::memory_order_acquire);
    if (source == nullptr) return false;
    plan.finally([&own, source] { own.awaited_.store(source, std::memory_order_release); });
    if (own.has_effect_ || (own.family_ && own.family_->has_effect())) return false;
    plan.require(*source);
    plan.prepare([&own] {
      own.is_stopped_ = true;
      if (own.family_) std::exchange(own.family_, nullptr)->stop();
    });
    return true;
  }

  promise_base& owner_;
};

promise_base::promise_base(source_place made_at) : promise_base(nullptr) {
  operation_->kind = promised::producer::promise;
  if (made_at.file == nullptr) return;
  const lane::guard held(*home_);
  open_at_place_ = &++home_->open_promises[{made_at.file, made_at.line}];
}

promise_base::promise_base(activity* scope)
    : home_(lane::of_runtime().shared_from_this()),
      operation_(new promised(*this, promised::producer::running_code)),
      hold_(scope),
      member_of_(task_family::current()) {}

promise_base::running::running(promise_base* coroutine) noexcept
    : outer_(std::exchange(this_code.task, coroutine)) {}

promise_base::running::~running() { this_code.task = outer_; }

const std::shared_ptr<task_family>& promise_base::family() {
  if (!family_) family_ = std::make_shared<task_family>(member_of_);
  return family_;
}

void promise_base::note_effect() noexcept {
  has_effect_ = true;
  if (member_of_) member_of_->note_effect();
}

promise_base::~promise_base() {
  if (!is_claimed_) {
    delete operation_;
    return;
  }
  const lane::guard held(*home_);
  if (open_at_place_ != nullptr) --*open_at_place_;
  if (operation_ == nullptr) return;
  operation_->has_effect = has_effect_;
  operation_->received = received_;
  operation_->attached = std::move(value_);
  operation_->exception = std::move(exception_);
  home_->complete(*operation_, failure_);
  hold_.release_with(*home_);
}

operation* promise_base::claim() noexcept {
  is_claimed_ = true;
  return operation_;
}

void promise_base::allow_cancelling(std::span<const future_base* const> inputs) noexcept {
  inputs_ = inputs;
  operation_->kind = promised::producer::waiting_task;
}

bool promise_base::commit() noexcept {
  for (const future_base* each : inputs_) {
    if (auto membership = member_of_) task_family::undo_if_stopped(membership, *each);
  }
  const lane::guard held(*home_);
  if (operation_ == nullptr) return false;
  operation_->kind = promised::producer::running_code;
  for (const future_base* each : std::exchange(inputs_, {})) note_taken(*each);
  return true;
}

// Acquires what a plan has done to `awaited`.
void promise_base::end_waiting(const future_base& awaited) noexcept {
  while (awaited_.exchange(nullptr, std::memory_order_acquire) == nullptr) sched_yield();
  if (member_of_ && task_family::undo_if_stopped(member_of_, awaited)) is_stopped_ = true;
  note_taken(awaited);
  this_code.is_stopped = std::exchange(is_stopped_, false);
}

}  // namespace parley::detail
