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

  void remove(const std::shared_ptr<lane_context>& ended) {
    const std::scoped_lock lock(mutex_);
    std::erase(all_, ended);
  }

  /// Calls `action` with each. One that is added meanwhile is not left out, unless all calls have
  /// been made by then, or one is removed.
  template <class Action>
  void for_each(Action action) const {
    for (std::size_t index = 0; const auto each = at(index); ++index) action(*each);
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
    for (std::size_t index = 0; const auto each = at(index); ++index) {
      each->home->post([action, context = std::weak_ptr(each)] {
        if (const auto alive = context.lock()) action(*alive);
      });
    }
  }

  /// Null past the last.
  [[nodiscard]] std::shared_ptr<lane_context> at(std::size_t index) const {
    const std::scoped_lock lock(mutex_);
    return index < all_.size() ? all_[index] : nullptr;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<lane_context>> all_;
};

}  // namespace parley::detail
