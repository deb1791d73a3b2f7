#pragma once

#include <vector>

#include "parley/group.hpp"

// Going on after a rank is lost, under `parley run --keep-going`. This may still change.
namespace parley::experimental {

/// The ranks of `members` that this one knows to be lost, rising. Any thread may call it.
std::vector<int> lost_ranks(const group& members);

/// The group of the ranks of `members` that are neither lost nor have ended their runtime, in their
/// order. All of them call it, and get the same group, even if more are lost meanwhile.
///
/// If `members` has lost a rank, the first call also fails the receives that wait in it on all
/// ranks, with `errc::rank_lost`. So ranks that wait only for each other come to call it too.
future<group> shrink(const group& members);

}  // namespace parley::experimental
