#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/started_instances.hpp"
#include "group/departures.hpp"
#include "group/losses.hpp"
#include "selection/local_selection.hpp"
#include "transport/fabric.hpp"

namespace parley::detail {

/// One lane, with the components and the layers that live on it.
struct outfit {
  /// What is the same for all of a rank's.
  struct surroundings {
    const settings& config;
    const job& ranks;
    local_selection& selectors;
    lane_maker& more_lanes;
    overseer* judge;
  };

  // With the lane held.

  /// Puts the layers on the engine, which has started, before the lane is first polled.
  void attach(const surroundings& rank);

  /// See `instance::wind_down`.
  void wind_down();

  /// Fails all that is pending.
  void stop();

  /// Without the lane, which has closed. Lets go of the components.
  void release();

  std::shared_ptr<lane> home;
  std::shared_ptr<started_instances> started;
  std::shared_ptr<fabric> own_transports = {};  ///< Null for the main lane, which has the job's.
  std::shared_ptr<messaging> engine = {};
  std::shared_ptr<group_family> layers = {};  ///< Null until `attach`.
  std::optional<departures> leavers = {};
};

/// The outfits of a rank, of which the main lane's is the first. Any thread may use it, without a
/// lane.
class outfits {
 public:
  void add(std::shared_ptr<outfit> made) {
    const std::scoped_lock lock(mutex_);
    all_.push_back(std::move(made));
  }

  /// Calls `action` with each, and its lane held. One that is added meanwhile is not left out,
  /// unless all calls have been made by then.
  template <class Action>
  void hold_each(Action action) const {
    for (std::size_t index = 0; outfit* const each = at(index); ++index) {
      const lane::guard held(*each->home);
      action(*each);
    }
  }

  /// Null past the last.
  [[nodiscard]] outfit* at(std::size_t index) const {
    const std::scoped_lock lock(mutex_);
    return index < all_.size() ? all_[index].get() : nullptr;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<outfit>> all_;
};

}  // namespace parley::detail
