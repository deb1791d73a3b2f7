#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "group/lane_context.hpp"
#include "selection/local_selection.hpp"
#include "transport/router.hpp"

namespace parley::detail {

/// Stacks the services on a lane, which is held and has not been polled. `engine` has started, and
/// `own_transports` are those of a lane that does not use the job's.
std::shared_ptr<lane_context> make_lane_context(std::shared_ptr<lane> home,
                                                std::shared_ptr<messaging> engine,
                                                std::shared_ptr<transport_router> own_transports,
                                                const lane_context::surroundings& rank,
                                                local_selection& selectors);

/// The contexts of a rank's lanes, the main one first. Any thread may use it, without a lane.
class lane_list {
 public:
  void add(std::shared_ptr<lane_context> made) {
    const std::scoped_lock lock(mutex_);
    all_.push_back(std::move(made));
  }

  /// Calls `action` with each. One that is added meanwhile is not left out, unless all calls have
  /// been made by then.
  template <class Action>
  void for_each(Action action) const {
    for (std::size_t index = 0; lane_context* const each = at(index); ++index) action(*each);
  }

  /// The same with its lane held.
  template <class Action>
  void hold_each(Action action) const {
    for_each([&](lane_context& each) {
      const lane::guard held(*each.home);
      action(each);
    });
  }

  /// The same through its inbox.
  template <class Action>
  void post_to_each(Action action) const {
    for_each([&](lane_context& each) { each.home->post([action, &each] { action(each); }); });
  }

  /// Null past the last.
  [[nodiscard]] lane_context* at(std::size_t index) const {
    const std::scoped_lock lock(mutex_);
    return index < all_.size() ? all_[index].get() : nullptr;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<lane_context>> all_;
};

}  // namespace parley::detail
