#include "bootstrap/stored_bootstrap.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace parley::detail {
namespace {

/// Each level of the tree costs a barrier, and each child of a rank a request.
constexpr std::int64_t gather_fan_in = 64;

}  // namespace

rank_table stored_bootstrap::gather(const std::vector<std::string>& mine, time_point deadline) {
  rank_table all = table_of(mine);
  const std::string key = fmt::format("part{}", ++round_);
  const auto part_of = [&](std::int64_t first, std::int64_t span) {
    return unpack_table(get(static_cast<int>(first), key, deadline),
                        static_cast<int>(std::min(span, size() - first)));
  };
  if (size() == 1) return all;
  if (size() <= largest_small_job) {
    put(key, pack_table(all), deadline);
    barrier(deadline);
    const rank_table own = std::exchange(all, {});
    for (int peer = 0; peer < size(); ++peer) append(all, peer == rank() ? own : part_of(peer, 1));
    return all;
  }

  // A rank that is a multiple of `span` holds the values of that many.
  for (std::int64_t span = 1; span < size(); span *= gather_fan_in) {
    const bool is_parent = rank() % (span * gather_fan_in) == 0;
    if (!is_parent && rank() % span == 0) put(key, pack_table(all), deadline);
    barrier(deadline);
    const std::int64_t end = std::min<std::int64_t>(rank() + span * gather_fan_in, size());
    for (std::int64_t child = rank() + span; is_parent && child < end; child += span) {
      append(all, part_of(child, span));
    }
  }
  if (rank() == 0) put(key, pack_table(all), deadline);
  barrier(deadline);
  return rank() == 0 ? all : part_of(0, size());
}

failure ranks_are_late(std::string code) {
  return failure({.code = std::move(code),
                  .reason = "not all ranks arrived in time",
                  .remedy = "See that every rank starts its runtime, or raise start.timeout."});
}

}  // namespace parley::detail
