#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <unordered_map>
#include <vector>

#include "group/contexts.hpp"
#include "group/departures.hpp"
#include "group/losses.hpp"
#include "group/service.hpp"
#include "messaging/messaging.hpp"
#include "parley/group.hpp"

namespace parley::detail {

/// What groups need of the runtime for `duplicate(own_lane)`.
class lane_maker {
 public:
  /// With the parent's lane held and open. The operation's result is a `group`.
  virtual operation* start_duplicate(const group& parent) = 0;

 protected:
  ~lane_maker() = default;
};

/// All that lives on one lane: its messaging component, the registry of its groups, and a stack of
/// services. Groups keep it beyond the runtime. The lane guards what can change.
class lane_context {
 public:
  /// What is the same for all lanes of a rank. The references hold while the lane is open.
  struct surroundings {
    const settings& config;
    const job& ranks;
    lane_maker& more_lanes;
    failure_service* failures;
  };

  /// With the lane held. `started` has started on it.
  lane_context(std::shared_ptr<lane> own, std::shared_ptr<messaging> started,
               const surroundings& rank);

  /// Puts a service on top of the stack, before the lane is first polled.
  template <class Service, class... Arguments>
  void add(Arguments&&... arguments) {
    services_.push_back(std::make_unique<Service>(*this, std::forward<Arguments>(arguments)...));
  }

  // These two need no lane.

  [[nodiscard]] const std::vector<std::unique_ptr<service>>& services() const noexcept {
    return services_;
  }

  template <class Service>
  [[nodiscard]] Service& get() const noexcept {
    auto found = services_.rbegin();
    while (!is_a(**found, typeid(Service))) ++found;
    return static_cast<Service&>(**found);
  }

  void register_group(group_state& made);
  void unregister_group(group_state& ended) noexcept;
  [[nodiscard]] std::vector<group_state*> groups() const;

  /// Null if it has ended, or is not made yet.
  [[nodiscard]] group_state* find_group(std::uint64_t id) const;

  /// What the pending operations wait for, in a few lines.
  [[nodiscard]] std::vector<std::string> describe_waits() const;

  // The steps of its end; see `service`.

  void begin_closing();
  void begin_step(future_base (service::*step)(), std::vector<future_base>& begun);

  /// Fails all that is pending.
  void stop();
  [[nodiscard]] bool is_stopped() const noexcept { return is_stopped_; }

  /// Without the lane, which has closed. Lets go of the components.
  void release();

  const std::shared_ptr<lane> home;
  std::shared_ptr<messaging> engine;  ///< Until `release`.
  const job ranks;
  const settings config;
  const pid_t owner;
  lane_maker& more_lanes;
  context_pool contexts;
  losses lost;
  departures leavers{*this};
  std::atomic<int> groups_in_use = 0;  ///< Those of which the program has a copy. Needs no lane.
  bool is_ending = false;              ///< Messaging has begun to stop, so nothing new may start.

 private:
  static bool is_a(const service& candidate, const std::type_info& type) noexcept {
    return typeid(candidate) == type;
  }

  std::unordered_map<std::uint64_t, group_state*> groups_;
  std::vector<std::unique_ptr<service>> services_;
  bool is_stopped_ = false;
};

}  // namespace parley::detail
