#pragma once

#include <functional>
#include <utility>

#include "parley/component/lane.hpp"

namespace parley::detail {

/// An operation that waits for others, its steps, and then acts. Use it with the lane held.
class sequel final : public operation, private observer {
 public:
  /// Gets the first failure among the steps, if any, and returns that of the whole.
  using ending = std::function<errc(errc)>;

  explicit sequel(lane& owner, ending last = {}) : operation(&owner), last_(std::move(last)) {}

  /// Takes over a step, which may be null or done.
  void await(operation* step) noexcept {
    if (step == nullptr) return;
    ++pending_;
    if (step->done()) return on_complete(*step);
    step->follower = this;
  }

  /// All steps are there. Returns this operation, which may be done already.
  operation* begin() noexcept {
    end_step();
    return this;
  }

 private:
  void on_complete(operation& step) noexcept override {
    if (failure == errc{}) failure = step.failure;
    delete &step;
    end_step();
  }

  void end_step() noexcept {
    if (--pending_ == 0) home->complete(*this, last_ ? last_(failure) : failure);
  }

  ending last_;
  int pending_ = 1;
};

}  // namespace parley::detail
