#pragma once

#include "reactor/lane.hpp"
#include "reactor/poll_backoff.hpp"

namespace parley::detail::libfabric {

/// No event says when a provider that has refused an operation will take it. So a timer wakes the
/// lane, whoever sleeps on it. Use it with the lane held.
class retry_timer final : private alarms::listener {
 public:
  explicit retry_timer(lane& home) : lane_(home) {}

  void set() {
    if (!next_) next_ = lane_.timers().set(clock::now() + backoff_.next(), *this);
  }

  void on_work() noexcept { backoff_.reset(); }

  void stop() noexcept {
    if (next_) lane_.timers().remove(*std::exchange(next_, std::nullopt));
  }

 private:
  void on_alarm(errc /*cause*/) noexcept override { next_.reset(); }

  lane& lane_;
  poll_backoff backoff_;
  std::optional<alarms::entry> next_;
};

}  // namespace parley::detail::libfabric
