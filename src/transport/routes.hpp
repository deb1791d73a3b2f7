#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "selection/negotiation.hpp"
#include "transport/router.hpp"

namespace parley::detail {

/// Joins the transports that have won a pair with this rank. `voter_of` gives the number that a
/// rank of the job has in the election.
std::shared_ptr<transport_router> build_routes(const negotiation& over, control& plane,
                                               const settings& config, int own_rank,
                                               std::function<int(int)> voter_of = std::identity{});

}  // namespace parley::detail
