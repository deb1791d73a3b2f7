#pragma once

#include <functional>
#include <memory>

#include "parley/component/parameter.hpp"

namespace parley::detail {

/// What a state machine needs of the actor that hosts it. `then` runs as one of that actor's
/// messages, unless it has exited.
class scheduler {
 public:
  [[nodiscard]] virtual clock::time_point now() = 0;
  virtual void after(duration delay, std::function<void()> then) = 0;

  /// See `blocking_pool`.
  virtual void run_blocking(std::function<void()> work, std::function<void()> then) = 0;

  /// The same, and `then` gets the result of `work`.
  template <class Work, class Then>
  void compute(Work work, Then then) {
    const auto result = std::make_shared<decltype(work())>();
    run_blocking([result, work] { *result = work(); },
                 [result, then] { then(std::move(*result)); });
  }

 protected:
  ~scheduler() = default;
};

/// How a state machine answers a request.
template <class... Result>
using reply = std::function<void(Result...)>;

}  // namespace parley::detail
