#pragma once

#include <optional>
#include <string>
#include <vector>

#include "selection/election.hpp"

// Which offer is allowed, and which is best. The highest priority wins; where ranks give a
// component different ones, the lowest counts; and a tie goes to the name that sorts first.
namespace parley::detail {

enum class distance { same_rank, same_host, other_host };

distance distance_between(const election& votes, int first, int second);

inline constexpr const char* no_common_link = "the ranks' RDMA ports have no link type in common";

/// Why two ranks that both offer a transport cannot use it with each other; empty if they can.
std::string pair_obstacle(const std::string& component, const ballot& first, const ballot& second,
                          distance apart);

/// Why a job cannot use a component that some rank offers; empty if it can.
std::string job_obstacle(const std::string& component, const election& votes);

std::optional<std::string> best_for_rank(const ballot& cast);
std::optional<std::string> best_for_pair(const ballot& first, const ballot& second, distance apart);
std::optional<std::string> best_for_job(const election& votes);

/// Pairs of ranks that are bound to make the same choice.
struct pair_class {
  distance apart;
  rank_set ranks;    ///< Those of one kind that have a peer of another given kind this far away.
  int example_peer;  ///< Such a peer of the first of them.
  std::optional<std::string> winner;
};

/// Covers all pairs, in time that grows with ranks × kinds.
std::vector<pair_class> pair_classes(const election& votes);

}  // namespace parley::detail
