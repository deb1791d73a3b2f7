#include "collective/group_negotiation.hpp"

namespace parley::detail {

election election_among(const group_state& members, std::string_view framework) {
  election votes{.framework = std::string{framework}};
  for (int rank = 0; rank < members.size; ++rank)
    votes.host_of.push_back(members.members->host_of(rank));
  return votes;
}

void negotiate(negotiation& state, negotiation::step next, group_allgather& ranks,
               const std::function<activated(const std::string&)>& make) {
  while (!std::holds_alternative<negotiation::agreed>(next)) {
    if (const auto* const refused = std::get_if<refusal>(&next)) throw refusal(*refused);
    if (auto* const wanted = std::get_if<negotiation::gather>(&next)) {
      next = state.on_gathered(rank_values(ranks.gather(std::move(wanted->payload))));
      continue;
    }
    std::vector<activated> outcomes;
    for (const std::string& name : std::get<negotiation::activate>(next).winners) {
      const auto kept = state.active().find(name);
      outcomes.push_back(kept != state.active().end()
                             ? activated{kept->second, kept->second->address()}
                             : make(name));
    }
    next = state.on_activated(std::move(outcomes));
  }
}

activated try_to_make(local_selection& selectors, std::string_view framework,
                      instance_request wanted) try {
  const std::shared_ptr<instance> made = selectors.make(framework, std::move(wanted));
  return {made, made->address()};
} catch (...) {
  return {.failed = caught_finding("activation.threw")};
}

void start_winners(const negotiation& over, lane& home, const group_state& members) {
  for (const auto& [name, made] : over.active()) {
    home.instances().start(*made,
                           [book = over.addresses_of(name), list = members.members](int rank) {
                             return list->contains(rank) ? book(list->rank_of(rank)) : "";
                           });
  }
}

}  // namespace parley::detail
