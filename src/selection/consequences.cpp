#include "selection/consequences.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "platform/rdma_ports.hpp"
#include "selection/idle_ports.hpp"

namespace parley::detail {
namespace {

/// The findings in the winners' offers, each with all the ranks that run it and found the same.
std::vector<diagnostic> findings_of_winners(const decision& made) {
  std::vector<diagnostic> all;
  for (const auto& [component, ranks] : made.winners) {
    for (const int rank : ranks) {
      for (const finding& found : made.votes.ballot_of(rank).offer_of(component)->findings) {
        if (found.code == port_passed_over) continue;  // see `find_idle_ports`
        diagnostic warning =
            describe(severity::warning, {}, made.votes.origin_of(component), found);
        auto same = std::find_if(all.begin(), all.end(), [&](const diagnostic& known) {
          return known.summary == warning.summary;
        });
        if (same == all.end()) same = all.insert(same, std::move(warning));
        add_ranks(same->ranks, {rank});
      }
    }
  }
  return all;
}

std::optional<diagnostic> ignored_transports_warning(const decision& made) {
  std::vector<diagnostic> found;
  for (const auto& [cast, ranks] : made.votes.kinds) {
    const std::string& winner = made.winners.begin()->first;
    if (cast.transports.excludes || cast.transports.names.empty() ||
        has(cast.offer_of(winner)->capabilities, capability::over_transports)) {
      continue;
    }
    found.push_back({.severity = severity::warning,
                     .ranks = ranks,
                     .origin = "transport",
                     .code = "transport.unused",
                     .summary = fmt::format("{} has no effect: {} does not use transports",
                                            as_setting("transport", cast.transports),
                                            made.votes.origin_of(winner)),
                     .remedy = "leave 'transport' or 'messaging' unset"});
  }
  if (found.empty()) return std::nullopt;
  return merge(found);
}

bool carries_traffic(const decision& made) {
  const framework_rules& rules = rules_of(made.votes.framework);
  return rules.moves_data && rules.chosen_for > scope::rank;
}

}  // namespace

std::vector<diagnostic> selection_notes(const decision& made) {
  std::vector<diagnostic> notes;
  for (verdict::candidate& each : candidates_of(made)) {
    const std::string origin = made.votes.origin_of(each.component);
    notes.push_back({.ranks = std::move(each.ranks),
                     .origin = origin,
                     .code = each.code,
                     .summary = fmt::format("{} {}: {}", origin, name_of(each.outcome), each.why),
                     .remedy = each.remedy});
  }
  return notes;
}

std::vector<diagnostic> start_warnings(const decision& made) {
  if (!made.open) return {};
  if (!carries_traffic(made)) return findings_of_winners(made);
  if (rules_of(made.votes.framework).chosen_for == scope::job) {
    if (auto warning = ignored_transports_warning(made)) return {std::move(*warning)};
  }
  return {};
}

std::vector<deferred_warning> deferred_warnings(const std::vector<decision>& all, int rank) {
  std::vector<deferred_warning> deferred;
  const std::optional<idle_ports> idle = find_idle_ports(all, rank);
  for (const decision& made : all) {
    if (!carries_traffic(made)) continue;
    for (diagnostic& warning : findings_of_winners(made)) {
      if (!includes(warning.ranks, rank)) continue;
      std::string carrier = warning.origin;
      deferred.push_back({std::move(carrier), std::nullopt, std::move(warning)});
    }
    if (!idle) continue;
    for (const std::string& winner : made.winners_on(rank)) {
      deferred.push_back({made.votes.origin_of(winner), idle->slowed_peers, idle->warning});
    }
  }
  return deferred;
}

}  // namespace parley::detail
