#pragma once

#include "base/trace/recorder.hpp"
#include "parley/detail/future_base.hpp"

namespace parley::detail {

/// For `operation::describe` of one that waits for `source`: what that waits for, if it is pending
/// on the lane `held`, and else `otherwise`.
wait_cause cause_behind(const future_base& source, const lane* held, int depth,
                        std::string_view otherwise) noexcept;

/// Shows a thread's wait in the trace. A coroutine or a chain waits for one thing after another,
/// and each gets a span. Use it without the lane.
class traced_wait {
 public:
  /// Begins a span, unless the open one still says what `awaited` waits for.
  void renew(const operation& awaited, clock::time_point now) noexcept;
  void end(clock::time_point now) noexcept;

 private:
  trace::record* span_ = nullptr;
  wait_cause cause_;  // its views are only compared, by address
};

}  // namespace parley::detail
