#include "selection/decision.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "selection/policy.hpp"

namespace parley::detail {
namespace {

std::string with_remedy(const std::string& reason, const std::string& code,
                        const std::string& remedy) {
  return reason + (code.empty() ? "" : " [" + code + ']') + (remedy.empty() ? "" : "; " + remedy);
}

/// The one component that the user's list leaves a rank, apart from an implied one.
std::optional<std::string> sole_choice(const election& votes, const ballot& cast) {
  std::vector<std::string> asked = cast.listed.names;
  std::erase(asked, rules_of(votes.framework).implied);
  if (cast.listed.excludes || asked.size() != 1) return std::nullopt;
  return asked.front();
}

std::optional<diagnostic> sole_choice_error(const election& votes) {
  std::vector<diagnostic> found;
  for (const auto& [cast, ranks] : votes.kinds) {
    const auto component = sole_choice(votes, cast);
    const auto* declined = component ? std::get_if<decline>(&cast.answer_of(*component)) : nullptr;
    if (declined == nullptr) continue;
    const std::string way_out = fmt::format("leave '{}' unset, so that Parley chooses",  //
                                            votes.framework);
    found.push_back(
        {.severity = severity::error,
         .ranks = ranks,
         .origin = votes.origin_of(*component),
         .code = declined->code,
         .summary = fmt::format("{} cannot run: {}", as_setting(votes.framework, cast.listed),
                                declined->reason),
         .remedy = declined->remedy.empty() ? way_out : declined->remedy + "; or " + way_out});
  }
  if (found.empty()) return std::nullopt;
  return merge(found);
}

diagnostic nothing_runs_error(const decision& made, rank_set stranded) {
  const std::string& framework = made.votes.framework;
  diagnostic error{.severity = severity::error,
                   .ranks = std::move(stranded),
                   .origin = framework,
                   .code = framework + ".none",
                   .summary = fmt::format("no {} component can run", framework)};
  for (const verdict::candidate& each : candidates_of(made)) {
    rank_set concerned = each.ranks;
    std::erase_if(concerned, [&](int rank) { return !includes(error.ranks, rank); });
    if (concerned.empty()) continue;
    const std::string where = concerned == error.ranks ? "" : " on " + name_ranks(concerned);
    error.details.push_back(fmt::format("{}{}: {}", each.component, where,
                                        with_remedy(each.why, each.code, each.remedy)));
  }
  return error;
}

std::string why_not_between(const election& votes, const std::string& component, int first,
                            int second) {
  const ballot& here = votes.ballot_of(first);
  const ballot& there = votes.ballot_of(second);
  const bool alike = here.answer_of(component) == there.answer_of(component);
  for (const int rank : {first, second}) {
    if (const auto* no = std::get_if<decline>(&votes.ballot_of(rank).answer_of(component))) {
      return fmt::format("{}{}: {}", component, alike ? "" : fmt::format(" on rank {}", rank),
                         with_remedy(no->reason, no->code, no->remedy));
    }
  }
  return component + ": " +
         pair_obstacle(component, here, there, distance_between(votes, first, second));
}

diagnostic unreachable_error(const election& votes, const pair_class& example, rank_set cut_off) {
  const int first = example.ranks.front();
  const int second = example.example_peer;
  diagnostic error{.severity = severity::error,
                   .ranks = std::move(cut_off),
                   .origin = votes.framework,
                   .code = votes.framework + ".unreachable",
                   .summary = fmt::format("rank {} cannot reach itself", first)};
  if (example.apart != distance::same_rank) {
    error.summary =
        fmt::format("ranks {} and {}, on {}, cannot reach each other{}", first, second,
                    example.apart == distance::same_host ? "one host" : "different hosts",
                    error.ranks.size() > 2 ? ", and nor can other pairs" : "");
  }
  for (const std::string& component : votes.components()) {
    error.details.push_back(why_not_between(votes, component, first, second));
  }

  const ballot& here = votes.ballot_of(first);
  const ballot& there = votes.ballot_of(second);
  const requirement required = std::max(here.required, there.required);
  if (example.apart == distance::other_host && required != requirement::none) {
    error.code = "require.unmet";
    error.summary = fmt::format("require={} cannot be met: {}", name_of(required), error.summary);
    error.remedy = "`parley explain` shows the RDMA ports; or leave 'require' unset";
  } else if (!here.listed.names.empty() || !there.listed.names.empty()) {
    error.remedy = fmt::format("allow more in '{}', or leave it unset", votes.framework);
  }
  return error;
}

void decide_for_ranks(decision& made) {
  rank_set stranded;
  for (const auto& [cast, ranks] : made.votes.kinds) {
    const auto best = best_for_rank(cast);
    add_ranks(best ? made.winners[*best] : stranded, ranks);
  }
  if (!stranded.empty()) made.error = nothing_runs_error(made, stranded);
}

void decide_for_buffers(decision& made) {
  rank_set stranded;
  for (const auto& [cast, ranks] : made.votes.kinds) {
    for (const named_answer& each : cast.responses) {
      if (std::holds_alternative<offer>(each.said)) add_ranks(made.winners[each.component], ranks);
    }
    if (cast.offer_of(rules_of(made.votes.framework).implied) == nullptr)
      add_ranks(stranded, ranks);
  }
  if (stranded.empty()) return;
  made.error = describe(severity::error, stranded, made.votes.framework,
                        {.code = made.votes.framework + ".none",
                         .reason = "no job can run without host memory",
                         .remedy = "do not exclude it in 'memory'"});
}

void decide_for_pairs(decision& made) {
  const std::vector<pair_class> classes = pair_classes(made.votes);
  rank_set cut_off;
  for (const pair_class& pairs : classes) {
    add_ranks(pairs.winner ? made.winners[*pairs.winner] : cut_off, pairs.ranks);
  }
  const auto example = std::find_if(classes.begin(), classes.end(),
                                    [](const pair_class& pairs) { return !pairs.winner; });
  if (example != classes.end()) made.error = unreachable_error(made.votes, *example, cut_off);
}

void decide_for_job(decision& made) {
  if (const auto best = best_for_job(made.votes)) {
    made.winners[*best] = made.votes.everyone();
  } else {
    made.error = nothing_runs_error(made, made.votes.everyone());
  }
}

}  // namespace

std::vector<std::string> decision::winners_on(int rank) const {
  std::vector<std::string> here;
  for (const auto& [component, ranks] : winners) {
    if (includes(ranks, rank)) here.push_back(component);
  }
  return here;
}

decision decide(election votes) {
  decision made{.votes = std::move(votes), .open = true};
  switch (rules_of(made.votes.framework).chosen_for) {
    case scope::buffer: decide_for_buffers(made); break;
    case scope::rank: decide_for_ranks(made); break;
    case scope::pair: decide_for_pairs(made); break;
    case scope::job: decide_for_job(made); break;
  }
  if (auto error = sole_choice_error(made.votes)) made.error = std::move(error);
  made.open = !made.error;
  if (made.error) made.winners.clear();
  return made;
}

}  // namespace parley::detail
