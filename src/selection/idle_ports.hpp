#pragma once

#include <optional>
#include <vector>

#include "selection/decision.hpp"

// Whether traffic between hosts passes over a faster RDMA port, without the user having chosen so.
namespace parley::detail {

struct idle_ports {
  diagnostic warning;     ///< The same on every rank, with all the causes in the job.
  rank_set slowed_peers;  ///< Those to which this rank's traffic is slower than it could be.
};

std::optional<idle_ports> find_idle_ports(const std::vector<decision>& all, int rank);

/// A probe that hung or threw could not say that it strands this host's active ports.
void complete_failed_probe(named_answer& given);

}  // namespace parley::detail
