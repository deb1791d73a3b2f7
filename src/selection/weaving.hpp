#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "selection/decision.hpp"
#include "transport/fabric.hpp"

namespace parley::detail {

using instances_by_name = std::map<std::string, std::shared_ptr<instance>>;

/// Joins the transports that won a pair with this rank. `voter_of` gives the number that a rank of
/// the job has in the election.
std::shared_ptr<fabric> weave(std::shared_ptr<const decision> made,
                              const instances_by_name& winners, control& plane,
                              const settings& config, int own_rank,
                              std::function<int(int)> voter_of);

}  // namespace parley::detail
