#include "parley/shared_future.hpp"
#include "reactor/lane.hpp"
#include "reactor/stop_plan.hpp"

namespace parley::detail {

class shared_state::listener final : public operation {
 public:
  listener(shared_state& told_by, std::shared_ptr<void> owner)
      : operation(told_by.home_), shared_(told_by), owner_(std::move(owner)) {
    needs_user_code = told_by.needs_user_code_;
  }

  bool cancel() noexcept override {
    std::erase(shared_.listeners_, this);
    home->complete(*this, errc::cancelled);
    return true;
  }

  bool plan_stop(stop_plan& plan) noexcept override {
    return (plan.may_stop_waiting() || plan.cause() == stop_cause::loser) &&
           plan.cancel_if_pending(*this);
  }

  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept override {
    return {"shared future"};
  }

 private:
  shared_state& shared_;
  std::shared_ptr<void> owner_;
};

shared_state::shared_state(const future_base& source) {
  if (!source.valid()) throw error(errc::no_state);
  source_ = source.pending();
  if (source_ == nullptr) return;
  home_ = source_->home;
  needs_user_code_ = source.needs_user_code();
  const lane::guard held(*home_);
  if (source_->done()) return;
  is_ready_.store(false, std::memory_order_relaxed);
  source_->follower = this;
}

shared_state::~shared_state() {
  if (is_ready()) return;
  const lane::guard held(*home_);
  if (!is_ready()) source_->follower = nullptr;
}

future<void> shared_state::signal(std::shared_ptr<void> owner) {
  auto made = std::make_unique<listener>(*this, std::move(owner));
  const lane::guard held(*home_);
  if (is_ready()) return {nullptr, hold::owning};
  listeners_.push_back(made.get());
  return {made.release(), hold::borrowing};
}

// A consumer that wakes before the flag is set takes the lane, and so waits for it.
void shared_state::on_complete(operation& /*source*/) noexcept {
  for (operation* each : std::exchange(listeners_, {})) home_->complete(*each);
  is_ready_.store(true, std::memory_order_release);
}

}  // namespace parley::detail
