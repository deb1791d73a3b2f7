#include "window/group_transports.hpp"

#include "window/service.hpp"

namespace parley::detail {

group_transports::group_transports(council& ranks)
    : home_(ranks.members().home), service_(ranks.members().family->windows) {
  const group_state& members = ranks.members();
  const auto try_winners = [&](const decision& made) {
    std::vector<attempt> attempts;
    instances_by_name earlier = std::exchange(active_, {});
    for (const std::string& name : made.winners_on(members.rank)) {
      attempt& tried = attempts.emplace_back(attempt{name});
      try {
        std::shared_ptr<instance>& carrier = earlier[name];
        if (!carrier)
          carrier = service_->selectors().make(transport::framework, {name, home_.get()});
        tried.address = carrier->address();
        active_[name] = carrier;
      } catch (const failure& failed) {
        tried.failed = failed.cause;
      }
    }
    return attempts;
  };
  const council::result chosen =
      ranks.activate(ranks.decide_on(ranks.vote_on(transport::framework)), try_winners);

  const auto voter_of = [list = members.members](int rank) { return list->rank_of(rank); };
  fabric_ =
      weave(chosen.made, active_, home_->plane(), members.config(), members.ranks().rank, voter_of);
  const lane::guard held(*home_);
  for (const auto& each : active_) {
    service_->started().start(
        *each.second, [round = chosen.round, name = each.first, list = members.members](int rank) {
          return list->contains(rank) ? round->address_of(name, list->rank_of(rank)) : "";
        });
  }
  service_->reporter_for("transport").log(verbosity::connections, "transport is open");
}

group_transports::~group_transports() {
  const lane::guard held(*home_);
  for (const auto& [name, carrier] : active_) service_->started().stop(*carrier);
  service_->reporter_for("transport").log(verbosity::connections, "transport is closed");
}

transports_in_use group_transports::open(council& ranks) {
  using reference = std::shared_ptr<group_transports>;
  return {new reference(std::make_shared<group_transports>(ranks)), [](const reference* ended) {
            const std::unique_ptr<const reference> last(ended);
            const lane::guard held(*(*last)->home_);
            if ((*last)->home_->is_closed()) return;
            for (const auto& [name, carrier] : (*last)->active_) carrier->wind_down();
          }};
}

}  // namespace parley::detail
