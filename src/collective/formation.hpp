#pragma once

#include <vector>

#include "collective/collective_group.hpp"

// Making a group from another. The lane is held and open. The operation's result is a `group`.
namespace parley::detail {

/// What a rank tells the others who make a group with it.
struct application {
  std::uint32_t context;
  int parent_rank;
  int colour;
  int key;
  std::uint32_t serial;  ///< With the first rank's number in the job, this makes the group's id.
};

/// Needs no lane.
std::uint32_t next_serial() noexcept;

/// The last step, with the lane of `lives_on` held, which need not be the parent's.
group make_group(const collective_group& parent, const std::shared_ptr<lane_context>& lives_on,
                 context_lease lease, const std::vector<application>& in_order);

operation* start_split(collective_group& parent, int colour, int key);

operation* start_duplicate(collective_group& parent);

operation* start_shrink(collective_group& parent);

/// `ranks` are distinct ranks of `parent`, and the caller is among them.
operation* start_subgroup(collective_group& parent, std::vector<int> ranks, tag label);

}  // namespace parley::detail
