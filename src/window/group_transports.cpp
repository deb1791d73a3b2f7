#include "window/group_transports.hpp"

#include "window/service.hpp"

namespace parley::detail {

group_transports::group_transports(group_allgather& ranks, window_service& windows)
    : home_(ranks.members().home), log_(windows.reporter_for("transport")) {
  const group_state& members = ranks.members();
  negotiation choice({.voter = members.rank});
  const ballot mine = windows.selectors().ballot_on(transport::framework);
  windows.negotiate(
      choice, choice.vote(election_among(members, transport::framework), mine), ranks,
      [&](const std::string& name) {
        return try_to_make(windows.selectors(), transport::framework, {name, home_.get()});
      });
  active_ = choice.active();
  router_ = build_routes(choice, home_->plane(), members.config(), members.ranks().rank,
                         [list = members.members](int rank) { return list->rank_of(rank); });

  const lane::guard held(*home_);
  start_winners(choice, *home_, members);
  log_.log(verbosity::connections, "transport is open");
}

group_transports::~group_transports() {
  const lane::guard held(*home_);
  for (const auto& [name, carrier] : active_) home_->instances().stop(*carrier);
  log_.log(verbosity::connections, "transport is closed");
}

transports_in_use group_transports::open(group_allgather& ranks, window_service& windows) {
  using reference = std::shared_ptr<group_transports>;
  return {new reference(std::make_shared<group_transports>(ranks, windows)),
          [](const reference* ended) {
            const std::unique_ptr<const reference> last(ended);
            const lane::guard held(*(*last)->home_);
            if ((*last)->home_->is_closed()) return;
            for (const auto& [name, carrier] : (*last)->active_) carrier->wind_down();
          }};
}

}  // namespace parley::detail
