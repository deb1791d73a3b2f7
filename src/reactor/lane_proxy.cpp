#include "reactor/lane_proxy.hpp"

#include "reactor/lane_set.hpp"
#include "reactor/outcome.hpp"
#include "reactor/stop_plan.hpp"

namespace parley::detail {
namespace {

class lane_proxy final : public operation {
 public:
  lane_proxy(lane& here, const future_base& source) : operation(&here), source_(&source) {
    follow();
  }

  lane_proxy(lane& here, future_base&& source)
      : operation(&here), owned_(std::move(source)), source_(&owned_) {
    has_sources = true;
    follow();
  }

  lane_proxy(const lane_proxy&) = delete;
  lane_proxy& operator=(const lane_proxy&) = delete;

  ~lane_proxy() override { unfollow(); }

  bool abandon() noexcept override {
    tie_->waiting = nullptr;
    home->complete(*this, errc::cancelled);
    return true;
  }

  bool plan_stop(stop_plan& plan) noexcept override {
    plan.require(*source_);
    return true;
  }

  void give_up_sources(std::vector<future_base>& taken) noexcept override {
    unfollow();
    taken.push_back(std::move(owned_));
  }

  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept override {
    return {"another lane"};
  }

 private:
  /// Outlives the proxy while its news is on the way.
  struct tie final : observer, std::enable_shared_from_this<tie> {
    explicit tie(lane_proxy& end) noexcept : home(*end.home), waiting(&end) {}

    void on_complete(operation& /*source*/) noexcept override {
      has_source_ended = true;
      home.post([self = shared_from_this()] {
        if (self->waiting != nullptr) std::exchange(self->waiting, nullptr)->arrive();
      });
    }

    lane& home;
    lane_proxy* waiting;            // `home` guards it
    bool has_source_ended = false;  // the source's lane guards it
  };

  void follow() {
    const lane::guard held(*there_);
    if (followed_->done()) return tie_->on_complete(*followed_);
    followed_->follower = tie_.get();
  }

  void unfollow() noexcept {
    if (followed_ == nullptr) return;
    const lane::guard held(*there_);
    // A source that has ended may have been consumed since.
    if (!tie_->has_source_ended && followed_->follower == tie_.get()) followed_->follower = nullptr;
    followed_ = nullptr;
  }

  void arrive() noexcept {
    complete_in_chain(*this, owned_.valid() ? move_outcome(owned_, *this) : errc{});
  }

  future_base owned_;
  const future_base* source_;
  operation* followed_ = source_->state();
  lane* there_ = followed_->home;
  std::shared_ptr<tie> tie_ = std::make_shared<tie>(*this);
};

}  // namespace

future_base signal_on(lane& home, const future_base& source) {
  return {new lane_proxy(home, source), hold::borrowing};
}

future_base move_to(lane& home, future_base&& source) {
  return {new lane_proxy(home, std::move(source)), hold::borrowing};
}

}  // namespace parley::detail
