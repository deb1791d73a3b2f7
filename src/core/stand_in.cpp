#include "core/stand_in.hpp"

#include <sched.h>

#include "core/lane_set.hpp"

namespace parley::detail {
namespace {

// The holder of the other lane may be trying for this one, so neither may try for ever.
constexpr duration patience_for_other_lane = std::chrono::milliseconds{100};

class stand_in final : public operation {
 public:
  stand_in(lane& here, const future_base& source) : operation(&here), source_(&source) { follow(); }

  stand_in(lane& here, future_base&& source)
      : operation(&here), owned_(std::move(source)), source_(&owned_) {
    follow();
  }

  stand_in(const stand_in&) = delete;
  stand_in& operator=(const stand_in&) = delete;

  ~stand_in() override {
    const lane::guard held(*there_);
    // A source that has ended may have been consumed since.
    if (!tie_->has_source_ended && followed_->follower == tie_.get()) followed_->follower = nullptr;
  }

  bool cancel() noexcept override {
    return ask_source([this] { return !followed_->done() && followed_->cancel(); });
  }

  bool abandon() noexcept override {
    tie_->waiting = nullptr;
    home->complete(*this, errc::cancelled);
    return true;
  }

  [[nodiscard]] bool can_be_left() const noexcept override {
    return ask_source([this] { return source_->can_be_left(); });
  }

 private:
  /// Outlives the stand-in while its news is on the way.
  struct tie final : observer, std::enable_shared_from_this<tie> {
    explicit tie(stand_in& end) noexcept : home(*end.home), waiting(&end) {}

    void on_complete(operation& /*source*/) noexcept override {
      has_source_ended = true;
      home.siblings().post(home, [self = shared_from_this()] {
        if (self->waiting != nullptr) std::exchange(self->waiting, nullptr)->arrive();
      });
    }

    lane& home;
    stand_in* waiting;              // `home` guards it
    bool has_source_ended = false;  // the source's lane guards it
  };

  void follow() {
    const lane::guard held(*there_);
    if (followed_->done()) return tie_->on_complete(*followed_);
    followed_->follower = tie_.get();
  }

  void arrive() noexcept {
    if (!owned_.valid()) return home->complete(*this);
    received = followed_->received;
    attached = std::move(followed_->attached);
    exception = std::move(followed_->exception);
    home->complete(*this, followed_->failure);
  }

  template <class Question>
  [[nodiscard]] bool ask_source(Question question) const noexcept {
    for (const auto end = clock::now() + patience_for_other_lane; clock::now() < end;) {
      if (const lane::guard held(*there_, lane::guard::if_free{}); held) return question();
      sched_yield();
    }
    return false;
  }

  future_base owned_;
  const future_base* source_;
  operation* followed_ = source_->state();
  lane* there_ = followed_->home;
  std::shared_ptr<tie> tie_ = std::make_shared<tie>(*this);
};

}  // namespace

future_base signal_on(lane& home, const future_base& source) {
  return {new stand_in(home, source), hold::borrowing};
}

future_base move_to(lane& home, future_base&& source) {
  return {new stand_in(home, std::move(source)), hold::borrowing};
}

}  // namespace parley::detail
