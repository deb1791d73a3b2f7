#pragma once

#include <functional>

#include "reactor/completion_counter.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {

/// An operation that waits for others, its steps, and then acts. Use it with the lane held.
class composite final : public operation, private observer {
 public:
  /// Gets the first failure among the steps, if any, and returns that of the whole.
  using ending = std::function<errc(errc)>;

  composite(lane& owner, wait_cause cause, ending last = {})
      : operation(&owner), cause_(cause), last_(std::move(last)) {}

  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept override { return cause_; }

  /// Takes over a step, which may be null or done.
  void await(operation* step) noexcept {
    if (step != nullptr && !steps_.follow(*step, *this)) retire(*step);
  }

  /// All steps are there. Returns this operation, which may be done already.
  operation* begin() noexcept {
    if (steps_.end_one()) home->complete(*this, last_ ? last_(steps_.failure()) : steps_.failure());
    return this;
  }

 private:
  void retire(operation& step) noexcept {
    steps_.fail(step.failure);
    delete &step;
  }

  void on_complete(operation& step) noexcept override {
    retire(step);
    begin();
  }

  wait_cause cause_;
  ending last_;
  completion_counter steps_;
};

}  // namespace parley::detail
