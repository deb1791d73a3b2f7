#pragma once

#include "parley/detail/operation.hpp"

namespace parley::detail {

/// An operation that a trace shows with a fixed cause.
class named_operation : public operation {
 public:
  named_operation(lane& owner, wait_cause cause) noexcept : operation(&owner), cause_(cause) {}
  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept final { return cause_; }

 private:
  wait_cause cause_;
};

}  // namespace parley::detail
