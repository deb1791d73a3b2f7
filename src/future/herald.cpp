#include "core/stop_plan.hpp"
#include "parley/component/lane.hpp"
#include "parley/shared_future.hpp"

namespace parley::detail {

class herald::listener final : public operation {
 public:
  listener(herald& told_by, std::shared_ptr<void> owner)
      : operation(told_by.home_), herald_(told_by), owner_(std::move(owner)) {
    needs_user_code = told_by.needs_user_code_;
  }

  bool cancel() noexcept override {
    std::erase(herald_.listeners_, this);
    home->complete(*this, errc::cancelled);
    return true;
  }

  bool plan_stop(stop_plan& plan) noexcept override {
    return (plan.may_stop_waiting() || plan.cause() == stop_cause::loser) &&
           plan.cancel_if_pending(*this);
  }

 private:
  herald& herald_;
  std::shared_ptr<void> owner_;
};

herald::herald(const future_base& source) {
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

herald::~herald() {
  if (is_ready()) return;
  const lane::guard held(*home_);
  if (!is_ready()) source_->follower = nullptr;
}

future<void> herald::signal(std::shared_ptr<void> owner) {
  auto made = std::make_unique<listener>(*this, std::move(owner));
  const lane::guard held(*home_);
  if (is_ready()) return {nullptr, hold::owning};
  listeners_.push_back(made.get());
  return {made.release(), hold::borrowing};
}

// A consumer that wakes before the flag is set takes the lane, and so waits for it.
void herald::on_complete(operation& /*source*/) noexcept {
  for (operation* each : std::exchange(listeners_, {})) home_->complete(*each);
  is_ready_.store(true, std::memory_order_release);
}

}  // namespace parley::detail
