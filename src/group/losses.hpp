#pragma once

#include <map>
#include <set>

#include "bootstrap/bootstrap.hpp"
#include "parley/component/bytes.hpp"
#include "parley/detail/operation.hpp"

namespace parley::detail {

class lane_context;
struct group_state;

/// The ranks that are lost, and what that does to the operations of every layer. Ranks are the
/// job's, and the lane is held. It does nothing once its context has stopped.
class losses {
 public:
  /// `failures` is needed only if the job goes on after a loss, and must live until `stop`.
  losses(lane_context& context, failure_service* failures);

  /// Takes in what the rank has sent, and then fails all that depends on it.
  void add(int rank);

  [[nodiscard]] bool contains(int rank) const { return ranks_.contains(rank); }

  /// The group's own loss, or else the job's latest if that came during the group's life. A rank
  /// that unwinds from either takes its functions and windows with it. Zero if there is none.
  [[nodiscard]] errc during(const group_state& members) const noexcept;

  /// As ranks of the group, rising.
  [[nodiscard]] std::vector<int> among(const group_state& members) const;

  /// A new group may have members that are lost already.
  void examine(group_state& made);

  /// No group receives on these contexts any more, and what comes on them is discarded.
  void abandon_contexts(std::uint32_t first, errc cause);

  // Shrinking; see `failure_service`.

  /// Borrows `proposals`, and fills it by the time that the result completes.
  operation* propose(const group_state& members, bytes_view value, rank_values& proposals);
  void on_shrinking(std::uint64_t group, int lost);
  void on_survivors(std::uint64_t group, rank_values proposals);

  /// Call it before messaging stops.
  void stop();

 private:
  struct proposal {
    operation* agreed;
    rank_values* proposals;
  };

  bool release_senders();
  void interrupt_waits(errc cause);
  void ban_collectives(std::uint32_t first_context, errc cause);

  lane_context& context_;
  failure_service* failures_;
  std::set<int> ranks_;
  errc latest_{};
  std::set<std::uint64_t> shrinking_;  // the groups in which some rank waits for this one
  std::multimap<std::uint64_t, proposal> proposed_;  // by group, oldest first
};

}  // namespace parley::detail
