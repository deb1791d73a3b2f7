#include "transport/routes.hpp"

#include "selection/policy.hpp"

namespace parley::detail {

std::shared_ptr<transport_router> build_routes(const negotiation& over, control& plane,
                                               const settings& config, int own_rank,
                                               std::function<int(int)> voter_of) {
  std::shared_ptr<const decision> made = over.outcome();
  std::vector<transport_router::member> members;
  std::map<std::string, std::size_t> index_of;
  for (const auto& [name, carrier] : over.active()) {
    index_of[name] = members.size();
    const std::string origin = made->votes.origin_of(name);
    members.push_back({std::static_pointer_cast<transport>(carrier),
                       {plane, origin, config.verbosity(origin)},
                       name});
  }
  const int here = voter_of(own_rank);
  return std::make_shared<transport_router>(
      std::move(members),
      [index_of, made = std::move(made), here, voter_of = std::move(voter_of)](int peer) {
        const election& votes = made->votes;
        const int there = voter_of(peer);
        const auto best = best_for_pair(votes.ballot_of(here), votes.ballot_of(there),
                                        distance_between(votes, here, there));
        return index_of.at(best.value());
      });
}

}  // namespace parley::detail
