#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "collective/comparison.hpp"
#include "collective/tuning.hpp"
#include "collective/turn_window.hpp"
#include "group/contexts.hpp"
#include "group/member_list.hpp"
#include "group/rank_services.hpp"
#include "messaging/messaging.hpp"
#include "parley/component/job.hpp"
#include "parley/component/lane.hpp"
#include "parley/component/settings.hpp"
#include "parley/group.hpp"

namespace parley::detail {

class losses;
struct window_history;

/// What groups need of the control plane for `duplicate(own_lane)`.
class lane_maker {
 public:
  /// With the parent's lane held and open. The operation's result is a `group`.
  virtual operation* start_duplicate(const group& parent) = 0;

 protected:
  ~lane_maker() = default;
};

/// What the groups of one lane share. The lane guards what can change.
struct group_family : rank_services {
  job ranks;
  settings config;
  pid_t owner;
  std::shared_ptr<losses> lost;
  lane_maker* more_lanes;              ///< While the lane is open.
  std::atomic<int> groups_in_use = 0;  ///< Those of which the program has a copy. Needs no lane.
  context_pool contexts;
  bool is_ending = false;  ///< Messaging has begun to stop, so nothing new may start.
  call_comparison comparison{*this};
};

/// What the copies of a `group` share. It keeps the lane alive, so that a group that outlives the
/// runtime finds the lane closed; `engine` may be used only with the lane held and open. The lane
/// guards what can change.
///
/// Destroying the last copy of a `group` takes the lane.
struct group_state {
  std::shared_ptr<lane> home;
  messaging* engine;
  int rank;
  int size;
  std::uint64_t id = 0;            ///< The same on all its ranks, and never that of another group.
  std::uint32_t user_context = 0;  ///< The first of those on which this rank receives.
  int holders = 1;                 ///< The running collectives, and one for all copies together.
  errc loss{};  ///< That of the first member to be lost, or `collective_mismatch`.
  call_log calls;
  turn_window turns;
  std::uint64_t next_checkpoint = 0;  ///< The turn of which `call_comparison` wants to hear.
  std::uint64_t calls_at_last_failure = 0;
  int quiesce_waves = 0;  ///< That are running. They have a turn, but are not in `turns`.
  bool has_had_windows = false;
  int fences_running = 0;
  std::uint32_t fences_begun = 0;  ///< Of all its windows, their closes included. It wraps.
  collective_tuning tuning;
  short_ways shortcuts;
  std::shared_ptr<const member_list> members;
  std::shared_ptr<group_family> family;
  std::shared_ptr<window_history> earlier_windows;  ///< For the thread that makes the next one.

  // The world has no use for the rest.

  context_lease lease;
  std::vector<std::uint32_t> contexts;  ///< Each rank's `user_context`.
  std::vector<std::uint32_t> sent;      ///< Users' messages to each rank; empty before the first.
  std::uint32_t received = 0;           ///< Users' messages from all ranks. The counts wrap.
  int subgroups_started = 0;
  bool is_retiring = false;
  std::size_t earlier_losses = 0;  ///< How many ranks the job had lost when it was made.

  static group make_world(const std::shared_ptr<group_family>& family);

  /// The first copy of a new group. Lane held.
  static group adopt(std::unique_ptr<group_state> made);

  /// For the library's own layers above messaging, and for tests.
  static group_state& of(const group& handle) noexcept { return *handle.state_; }
  static const std::shared_ptr<group_state>& shared_by(const group& handle) noexcept {
    return handle.state_;
  }

  /// Ends one of the `holders`. After the last, the state retires and then deletes itself.
  void release() noexcept {
    if (--holders == 0) end();
  }

  [[nodiscard]] bool is_world() const noexcept { return user_context == 0; }
  [[nodiscard]] const job& ranks() const noexcept { return family->ranks; }
  [[nodiscard]] const settings& config() const noexcept { return family->config; }

  [[nodiscard]] int job_rank(int member) const noexcept {
    return members->job_ranks()[static_cast<std::size_t>(member)];
  }
  [[nodiscard]] int rank_of(int job_rank) const noexcept { return members->rank_of(job_rank); }

  [[nodiscard]] match_key key_to(int member, traffic kind, int label) const noexcept {
    const auto offset = static_cast<std::uint32_t>(kind);
    if (is_world()) return {offset, member, label};
    return {contexts[static_cast<std::size_t>(member)] + offset, job_rank(member), label};
  }

  [[nodiscard]] match_key key_from(int member, traffic kind, int label) const noexcept {
    return {user_context + static_cast<std::uint32_t>(kind), is_world() ? member : job_rank(member),
            label};
  }

 private:
  void end() noexcept;
};

}  // namespace parley::detail
