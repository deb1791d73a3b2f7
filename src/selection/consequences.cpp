#include "selection/consequences.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace parley::detail {
namespace {

/// The findings in the winners' offers, each with all the ranks that run it and found the same.
std::vector<diagnostic> findings_of_winners(const decision& made) {
  std::vector<diagnostic> all;
  for (const auto& [component, ranks] : made.winners) {
    for (const int rank : ranks) {
      for (const finding& found : made.votes.ballot_of(rank).offer_of(component)->findings) {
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

std::optional<diagnostic> stranded_rdma_warning(const std::vector<decision>& all) {
  diagnostic warning{
      .severity = severity::warning,
      .summary = "traffic between hosts does not use RDMA, although a port is active"};
  // Last opened first: the transport's reason is the one that explains the path that was taken.
  for (std::size_t left = all.size(); left > 0; --left) {
    const decision& made = all[left - 1];
    if (!made.open) continue;
    for (const auto& [cast, ranks] : made.votes.kinds) {
      for (const named_answer& each : cast.responses) {
        const auto* no = std::get_if<decline>(&each.said);
        if (no == nullptr || !no->strands_rdma) continue;
        const std::string origin = made.votes.origin_of(each.component);
        const std::string detail = origin + ": " + no->reason;
        if (warning.ranks.empty()) {
          warning.origin = origin;
          warning.code = no->code;
        }
        if (warning.remedy.empty()) warning.remedy = no->remedy;
        if (std::count(warning.details.begin(), warning.details.end(), detail) == 0) {
          warning.details.push_back(detail);
        }
        add_ranks(warning.ranks, ranks);
      }
    }
  }
  if (warning.ranks.empty()) return std::nullopt;
  return warning;
}

/// The peers on other hosts to which `rank` might have had RDMA but for the `stranded` ranks.
rank_set slowed_peers(const election& votes, int rank, const rank_set& stranded) {
  rank_set peers = includes(stranded, rank) ? votes.everyone() : stranded;
  std::erase_if(peers, [&](int peer) { return votes.on_one_host(rank, peer); });
  return peers;
}

bool carries_traffic(const decision& made) {
  return rules_of(made.votes.framework).chosen_for != scope::rank;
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
  const std::optional<diagnostic> stranded = stranded_rdma_warning(all);
  for (const decision& made : all) {
    if (!carries_traffic(made)) continue;
    for (diagnostic& warning : findings_of_winners(made)) {
      if (!includes(warning.ranks, rank)) continue;
      std::string carrier = warning.origin;
      deferred.push_back({std::move(carrier), std::nullopt, std::move(warning)});
    }
    for (const std::string& winner : made.winners_on(rank)) {
      const capability able = made.votes.ballot_of(rank).offer_of(winner)->capabilities;
      if (stranded && !has(able, capability::rdma) && !has(able, capability::over_transports)) {
        deferred.push_back({made.votes.origin_of(winner),
                            slowed_peers(made.votes, rank, stranded->ranks), *stranded});
      }
    }
  }
  return deferred;
}

}  // namespace parley::detail
