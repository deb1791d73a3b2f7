#pragma once

#include "collective/collective_group.hpp"

// Barriers, and the allreduce or alltoall of a few numbers, take less time on the wire than the
// general engine needs to set them up. These send the same messages as `barrier_dissemination`,
// `allreduce_doubling` and `alltoall_pairwise`, so each rank may take either way. The lane is held
// and open.
namespace parley::detail {

short_ways short_ways_of(const collective_group& members) noexcept;

/// Null if the collective needs the general engine.
operation* try_shortcut(collective_group& members, collective_call& call,
                        const call_signature& called);

}  // namespace parley::detail
