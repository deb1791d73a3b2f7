#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "parley/component/component.hpp"
#include "parley/component/pending_work.hpp"

namespace parley::detail {

/// How a thread that waits spends its time before it sleeps.
struct wait_policy {
  duration spin{};           ///< Poll without a break for this long,
  duration yield{};          ///< and then for this long offer the CPU to others between polls.
  bool has_one_cpu = false;  ///< Then it sleeps at once if another thread is polling.
};

/// The parameter `spin`, for the constructor of `progress`.
inline parameter<duration> declare_spin_budget(duration usual) {
  return {.name = "spin",
          .default_value = usual,
          .help = "How long a waiting thread polls before it sleeps.",
          .minimum = duration::zero(),
          .maximum = std::chrono::hours{1}};
}

/// A policy for one lane: how long a thread that waits spins, and what a progress actor does
/// meanwhile. The actor may have other lanes too, so a policy never sleeps itself: it asks for a
/// nap.
class progress : public instance {
 public:
  static constexpr std::string_view framework = "progress";
  using interface_type = progress;

  /// When the next turn comes, unless `wake_in` has it come sooner.
  struct nap {
    duration limit = event_source::no_limit;
    bool watches_lane = false;  ///< Also when an event reaches the lane, which `arm` has prepared.
  };

  /// A thread that waits polls for `spin_budget` before it sleeps.
  progress(const activation& given, duration spin_budget);

  /// One that overrides these calls them too.
  void start(const address_book& addresses) override;
  void stop() override;

  /// Whether it needs a progress actor to call `take_turn`.
  [[nodiscard]] virtual bool runs_in_background() const { return true; }

  /// Attends to the lane for at most about a millisecond. It is called again and again between
  /// `start` and `stop`, by one thread at a time, without the lane.
  virtual nap take_turn() { return {}; }

  /// For the progress actor: readable after a `wake_in`, whose time `wanted_turn` then gives.
  [[nodiscard]] const descriptor& alarm() const noexcept { return alarm_; }
  [[nodiscard]] std::chrono::steady_clock::time_point wanted_turn() const noexcept {
    return wanted_turn_.load();
  }

 protected:
  /// What came of a `poll`.
  enum class visit {
    worked,
    found_nothing,
    taken,    ///< Another thread holds the lane.
    watched,  ///< A thread of the application sleeps on the lane's events, and so looks after it.
  };

  /// Takes the lane if it is free, polls it `progress.batch` times, and lets go.
  visit poll();

  /// Takes the lane if it is free, and looks at it without polling. Nothing if it is taken.
  std::optional<pending_work> pending();

  /// Has every event wake the actor, and returns the nap to take. When the application next takes
  /// the lane, which undoes that, a turn comes `delay` later.
  nap arm(duration delay);

  /// Whether it has done so since the last such call.
  bool application_has_polled() noexcept;

  /// Brings a turn after `delay`, in place of one that an earlier call asked for. Any thread may
  /// call it. It wakes the actor, which sets the timer.
  void wake_in(duration delay) noexcept;

  lane_interface& home;
  bool has_handed_on = false;  ///< The last `poll` that worked gave another thread code to run.

 private:
  wait_policy policy_;
  std::int64_t batch_;
  descriptor alarm_;
  std::atomic<std::chrono::steady_clock::time_point> wanted_turn_;
  std::uint64_t polls_seen_ = 0;
};

}  // namespace parley::detail
