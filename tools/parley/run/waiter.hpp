#pragma once

#include <poll.h>

#include <chrono>
#include <functional>
#include <optional>
#include <vector>

namespace parley::tool {

using clock = std::chrono::steady_clock;

/// One turn of the launcher's event loop: each part says what it waits for, then `wait` sleeps.
class waiter {
 public:
  /// A closed descriptor (-1) is never ready.
  void when_ready(int descriptor, short events, std::function<void()> react);
  void wake_by(clock::time_point moment);

  /// Sleeps until something is ready or due, and reacts to what is ready, in order.
  void wait();

 private:
  std::vector<pollfd> watched_;
  std::vector<std::function<void()>> reactions_;
  std::optional<clock::time_point> alarm_;
};

}  // namespace parley::tool
