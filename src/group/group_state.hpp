#pragma once

#include <cstdint>
#include <memory>

#include "core/job.hpp"
#include "core/lane.hpp"
#include "messaging/messaging.hpp"
#include "parley/group.hpp"

namespace parley::detail {

/// What the copies of a `group` share. It keeps the lane alive, so that a group that outlives the
/// runtime finds the lane closed; `engine` may be used only with the lane held and open.
struct group_state {
  std::shared_ptr<lane> home;
  messaging* engine;
  int rank;
  int size;
  std::uint32_t user_context;
  std::uint32_t collective_context;
  int collectives_started = 0;  ///< The tag of the next collective. The lane guards it.

  static group make_world(std::shared_ptr<lane> home, messaging& engine, const job& ranks);

  /// For the library's own layers above messaging, and for tests.
  static group_state& of(const group& handle) noexcept { return *handle.state_; }
};

}  // namespace parley::detail
