#include "parley/detail/pledge.hpp"

#include "parley/component/lane.hpp"

namespace parley::detail {

class pledge::pledged final : public operation {
 public:
  using operation::operation;
  pledged(const pledged&) = delete;
  pledged& operator=(const pledged&) = delete;

  // Whoever gets the exception takes it out.
  ~pledged() override {
    if (lane* const running = exception ? lane::main() : nullptr) {
      running->plane().report("task", {.code = "task.unobserved",
                                       .reason = "nobody got this failure: " + text_of(exception),
                                       .remedy = "keep the future, and get or await it"});
    }
  }

  bool cancel() noexcept override {
    if (cancellable == nullptr) return false;
    cancellable->operation_ = nullptr;
    cancellable->hold_.release_with(*home);
    home->complete(*this, errc::cancelled);
    return true;
  }

  pledge* cancellable = nullptr;
};

pledge::pledge(activity* scope)
    : home_(lane::of_runtime().shared_from_this()),
      operation_(new pledged(home_.get())),
      hold_(scope) {}

pledge::~pledge() {
  if (!is_claimed_) {
    delete operation_;
    return;
  }
  const lane::guard held(*home_);
  if (operation_ == nullptr) return;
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

void pledge::allow_cancelling() noexcept { operation_->cancellable = this; }

bool pledge::commit() noexcept {
  const lane::guard held(*home_);
  if (operation_ != nullptr) operation_->cancellable = nullptr;
  return operation_ != nullptr;
}

}  // namespace parley::detail
