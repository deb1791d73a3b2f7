#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "base/event.hpp"
#include "parley/component/watch_set.hpp"

namespace parley::detail {

/// How an actor, or the holder of another lane, acts on a lane without taking its lock. Whoever
/// polls the lane next runs the actions, in order.
class inbox final : private descriptor_handler {
 public:
  explicit inbox(watch_set& descriptors) { descriptors.watch(bell_.get(), *this); }

  // From any thread.

  void post(std::function<void()> action) noexcept;

  /// Wakes the lane's sleepers.
  void ring() const noexcept { raise_event(bell_); }

  // With the lane held.

  [[nodiscard]] bool has_rung() const noexcept { return has_rung_; }

  /// Says whether there was anything. An action may poll the lane, and then no later one overtakes
  /// it.
  bool deliver();

 private:
  void on_ready(std::uint32_t epoll_events) override;

  descriptor bell_ = make_event();
  bool has_rung_ = false;
  bool is_delivering_ = false;
  std::mutex mutex_;  // guards the actions; no other lock is taken while it is held
  std::vector<std::function<void()>> actions_;
};

}  // namespace parley::detail
