#pragma once

#include <functional>

#include "reactor/completion_counter.hpp"
#include "reactor/lane.hpp"
#include "reactor/named_operation.hpp"

namespace parley::detail {

/// An operation that waits for others, its steps, and then acts. Use it with the lane held.
class composite final : public named_operation, private observer {
 public:
  /// Gets the first failure among the steps, if any, and returns that of the whole.
  using ending = std::function<errc(errc)>;

  composite(lane& owner, wait_cause cause, ending last = {})
      : named_operation(owner, cause), last_(std::move(last)) {}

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

  ending last_;
  completion_counter steps_;
};

}  // namespace parley::detail
