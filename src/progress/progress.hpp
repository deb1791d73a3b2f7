#pragma once

#include <string_view>

#include "core/component.hpp"

namespace parley::detail {

/// Decides who polls a lane, and when. `start` sets the lane's `wait_policy`.
class progress : public instance {
 public:
  static constexpr std::string_view framework = "progress";

  /// Whether it needs a progress actor, with a thread of its own, to call `step`.
  [[nodiscard]] virtual bool runs_in_background() const { return false; }

  /// Sleeps until the lane may need attention, and gives it. Called again and again between
  /// `start` and `stop`, on one thread, without the lane.
  virtual void step() {}

  /// Makes the current `step`, or else the next, return soon. Any thread may call it.
  virtual void interrupt() noexcept {}
};

}  // namespace parley::detail
