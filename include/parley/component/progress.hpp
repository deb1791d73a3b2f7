#pragma once

#include <string_view>

#include "parley/component/component.hpp"

namespace parley::detail {

struct wait_policy;

inline constexpr duration default_spin_budget = std::chrono::milliseconds(1);

/// How to spend `budget` before sleeping, given the CPUs that this rank may use.
wait_policy wait_policy_for(const job& ranks, duration budget);

/// Decides who polls a lane, and when. `start` sets the lane's `wait_policy`.
class progress : public instance {
 public:
  static constexpr std::string_view framework = "progress";

  /// Whether it needs a progress actor, with a thread of its own, to call `take_turn`.
  [[nodiscard]] virtual bool runs_in_background() const { return false; }

  /// Sleeps until the lane may need attention, and gives it. Called again and again between
  /// `start` and `stop`, on one thread, without the lane.
  virtual void take_turn() {}

  /// Makes the current `take_turn`, or else the next, return soon. Any thread may call it.
  virtual void interrupt() noexcept {}
};

}  // namespace parley::detail
