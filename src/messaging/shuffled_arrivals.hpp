#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "reactor/lane.hpp"

namespace parley::detail {

/// Under `shuffle`, holds each message that arrives on a lane back for a random time. The lane is
/// held.
///
/// One sender's messages form *streams*, each of which stays in order: one for each context, and
/// one of posts and calls. Parley's own notices rely on their place among all of these, so they
/// pass nothing and nothing passes them.
class shuffled_arrivals final : private event_source {
 public:
  /// A context, or one of these.
  using stream = std::int64_t;
  static constexpr stream functions = -1;
  static constexpr stream notices = -2;

  explicit shuffled_arrivals(lane& home) noexcept : home_(home) {}

  // The steps of the engine's life. From `wind_down` on it holds nothing.

  void start();
  void wind_down();
  void stop();

  [[nodiscard]] bool is_holding() const noexcept { return __builtin_expect(is_holding_, 0); }

  /// Calls `deliver` in a later poll.
  void hold(int source, stream within, std::function<void()> deliver);

  /// Delivers all of that rank's now.
  void release(int source);

 private:
  struct stream_state {
    std::uint64_t count = 0;
    clock::time_point last_due;
  };

  struct sender {
    std::map<stream, stream_state> streams;
    clock::time_point last_due;
  };

  struct arrival {
    int source;
    std::function<void()> deliver;
  };

  int poll() override { return release_until(clock::now()); }
  duration arm() override;
  int release_until(clock::time_point limit);

  lane& home_;
  bool is_holding_ = false;
  std::map<int, sender> senders_;
  std::multimap<clock::time_point, arrival> held_;  // equal times keep the order of insertion
};

}  // namespace parley::detail
