#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "group/lane_context.hpp"
#include "group/member_list.hpp"
#include "reactor/refusals.hpp"

namespace parley::detail {

/// What the copies of a `group` share. It keeps the lane alive, so that a group that outlives the
/// runtime finds the lane closed; `engine` may be used only with the lane held and open. The lane
/// guards what can change.
///
/// Destroying the last copy of a `group` takes the lane.
struct group_state : receive_scope {
  group_state(std::shared_ptr<lane_context> lives_on, std::shared_ptr<const member_list> list,
              context_lease own)
      : home(lives_on->home),
        engine(lives_on->engine.get()),
        rank(list->rank_of(lives_on->ranks.rank)),
        size(static_cast<int>(list->job_ranks().size())),
        user_context(own.first()),
        members(std::move(list)),
        context(std::move(lives_on)),
        lease(std::move(own)) {}
  group_state(const group_state&) = delete;
  group_state& operator=(const group_state&) = delete;

  std::shared_ptr<lane> home;
  messaging* engine;
  int rank;
  int size;
  std::uint64_t id = 0;            ///< The same on all its ranks, and never that of another group.
  std::uint32_t user_context = 0;  ///< The first of those on which this rank receives.
  int holders = 1;                 ///< The running collectives, and one for all copies together.
  errc loss{};  ///< That of the first member to be lost, or `collective_mismatch`.
  std::shared_ptr<const member_list> members;
  std::shared_ptr<lane_context> context;
  bool has_no_copies = false;  ///< Of the program's.
  int open_receives = 0;       ///< Of the program's, unless this is the world.
  bool is_dropped = false;     ///< The program has no copy and no open receive any more.

  // The world has no use for the rest.

  context_lease lease;
  std::vector<std::uint32_t> contexts;  ///< Each rank's `user_context`.
  std::uint32_t sent = 0;               ///< Users' messages to all ranks.
  std::uint32_t received = 0;           ///< Users' messages from all ranks. The counts wrap.
  bool is_retiring = false;
  std::size_t earlier_losses = 0;  ///< How many ranks the job had lost when it was made.

  /// The first copy of a new group. Lane held.
  static group adopt(group_state& made);

  /// For the library's own layers above messaging, and for tests.
  static group_state& of(const group& handle) noexcept { return *handle.state_; }

  /// Ends one of the `holders`. After the last, the state retires and then deletes itself.
  void release() noexcept {
    if (--holders == 0) end();
  }

  [[nodiscard]] bool is_world() const noexcept { return user_context == 0; }
  [[nodiscard]] bool owns(std::uint32_t some_context) const noexcept {
    return some_context - user_context < static_cast<std::uint32_t>(traffic::count);
  }
  [[nodiscard]] const job& ranks() const noexcept { return context->ranks; }
  [[nodiscard]] const settings& config() const noexcept { return context->config; }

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

  /// Calls `start` with the lane held, unless that has closed.
  template <class Start>
  operation* start_if_open(Start start) const {
    const lane::guard held(*home);
    return home->is_closed() ? refuse_closed() : start();
  }

 protected:
  ~group_state() = default;

 private:
  void complete(receive_operation& ended) noexcept final;
  void drop() noexcept;
  virtual void end() noexcept = 0;
};

}  // namespace parley::detail
