#include "parley/detail/pledge.hpp"

#include <sched.h>

#include "core/stop_plan.hpp"
#include "parley/component/lane.hpp"

namespace parley::detail {

class pledge::pledged final : public operation {
 public:
  enum class producer : unsigned char { promise, waiting_task, running_code };

  pledged(pledge& owner, producer first)
      : operation(owner.home_.get()), kind(first), owner_(owner) {
    needs_user_code = true;
  }

  bool cancel() noexcept override {
    owner_.operation_ = nullptr;
    owner_.hold_.release_with(*home);
    home->complete(*this, errc::cancelled);
    return true;
  }

  // The pledge needs the lane to end, so it is there for as long as this is pending.
  bool plan_stop(stop_plan& plan) noexcept override {
    if (done()) return kind == producer::promise;
    switch (kind) {
      case producer::promise: return plan.may_stop_waiting() && plan.cancel_if_pending(*this);
      case producer::waiting_task: return plan_to_withdraw_task(plan);
      default: return plan_to_stop_awaited(plan);
    }
  }

  producer kind;

 private:
  bool plan_to_withdraw_task(stop_plan& plan) noexcept {
    if (plan.cause() == stop_cause::loser) return false;
    if (plan.cause() == stop_cause::time_limit) {
      plan.require_all(owner_.inputs_);
    } else {
      for (const future_base* each : owner_.inputs_) plan.drop_as_loser(*each);
    }
    return plan.cancel_if_pending(*this);
  }

  // While the plan has the pointer, the producer cannot go on.
  bool plan_to_stop_awaited(stop_plan& plan) noexcept {
    pledge& own = owner_;
    const future_base* const source = own.awaited_.exchange(nullptr, std::memory_order_acquire);
    if (source == nullptr) return false;
    plan.finally([&own, source] { own.awaited_.store(source, std::memory_order_release); });
    if (own.has_effect_) return false;
    plan.require(*source);
    plan.prepare([&own] { own.is_stopped_ = true; });
    return true;
  }

  pledge& owner_;
};

pledge::pledge() : pledge(nullptr) { operation_->kind = pledged::producer::promise; }

pledge::pledge(activity* scope)
    : home_(lane::of_runtime().shared_from_this()),
      operation_(new pledged(*this, pledged::producer::running_code)),
      hold_(scope) {}

pledge::~pledge() {
  if (!is_claimed_) {
    delete operation_;
    return;
  }
  const lane::guard held(*home_);
  if (operation_ == nullptr) return;
  operation_->has_effect = has_effect_;
  operation_->received = received_;
  operation_->attached = std::move(value_);
  operation_->exception = std::move(exception_);
  home_->complete(*operation_, failure_);
  hold_.release_with(*home_);
}

operation* pledge::claim() noexcept {
  is_claimed_ = true;
  return operation_;
}

void pledge::allow_cancelling(std::span<const future_base* const> inputs) noexcept {
  inputs_ = inputs;
  operation_->kind = pledged::producer::waiting_task;
}

bool pledge::commit() noexcept {
  const lane::guard held(*home_);
  if (operation_ == nullptr) return false;
  operation_->kind = pledged::producer::running_code;
  for (const future_base* each : std::exchange(inputs_, {})) note_taken(*each);
  return true;
}

// Acquires what a plan has done to `awaited`.
void pledge::end_waiting(const future_base& awaited) noexcept {
  while (awaited_.exchange(nullptr, std::memory_order_acquire) == nullptr) sched_yield();
  note_taken(awaited);
  this_code.is_stopped = std::exchange(is_stopped_, false);
}

}  // namespace parley::detail
