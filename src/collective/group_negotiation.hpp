#pragma once

#include "collective/group_allgather.hpp"
#include "selection/local_selection.hpp"
#include "selection/negotiation.hpp"

// A `negotiation` among the ranks of a group.
namespace parley::detail {

/// One without ballots.
election election_among(const group_state& members, std::string_view framework);

/// Takes its steps from `next` on, and blocks until all ranks agree. Without the lane. `make` is
/// asked for each winner that is not active. Throws `refusal`, on all ranks alike.
void negotiate(negotiation& state, negotiation::step next, group_allgather& ranks,
               const std::function<activated(const std::string& component)>& make);

/// For such a `make`.
activated try_to_make(local_selection& selectors, std::string_view framework,
                      instance_request wanted);

/// Starts the winners on `home`, which is held.
void start_winners(const negotiation& over, lane& home, const group_state& members);

}  // namespace parley::detail
