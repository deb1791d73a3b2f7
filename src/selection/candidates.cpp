#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "selection/decision.hpp"
#include "selection/policy.hpp"

namespace parley::detail {
namespace {

using outcome = verdict::outcome;

std::string preferred(const std::string& winner) {
  return fmt::format("it would work, but {} is preferred", winner);
}

/// Why a transport that a rank offers serves none of its pairs.
std::string why_no_pair(const election& votes, const std::vector<pair_class>& classes,
                        const std::string& component, int rank) {
  std::string why = "the job has no other rank";
  for (const pair_class& pairs : classes) {
    if (!includes(pairs.ranks, rank)) continue;
    const ballot& peer = votes.ballot_of(pairs.example_peer);
    const std::string obstacle =
        peer.offer_of(component) == nullptr
            ? "the ranks that it could reach cannot use it"
            : pair_obstacle(component, votes.ballot_of(rank), peer, pairs.apart);
    if (obstacle.empty()) return preferred(pairs.winner.value_or(""));
    if (pairs.apart != distance::same_rank) why = obstacle;
  }
  return why;
}

class outcome_finder {
 public:
  explicit outcome_finder(const decision& made)
      : made_(made), chosen_for_(rules_of(made.votes.framework).chosen_for) {
    if (chosen_for_ == scope::pair) classes_ = pair_classes(made.votes);
  }

  verdict::candidate fate(const std::string& component, int rank) {
    const ballot& cast = made_.votes.ballot_of(rank);
    if (const auto* no = std::get_if<decline>(&cast.answer_of(component))) {
      const bool failed = std::any_of(
          cast.responses.begin(), cast.responses.end(),
          [&](const named_answer& each) { return each.failed && each.component == component; });
      return {component, failed ? outcome::failed : outcome::declined, {}, no->reason, no->code,
              no->remedy};
    }
    const auto won = made_.winners.find(component);
    if (won == made_.winners.end() || !includes(won->second, rank)) {
      return {component, outcome::lost, {}, why_lost(component, rank)};
    }
    const std::string& merit = cast.offer_of(component)->merit;
    const std::string reason = names(cast.listed, component)
                                   ? as_setting(made_.votes.framework, cast.listed) + " asks for it"
                                   : "it made the best offer";
    return {component, outcome::chosen, {}, merit.empty() ? reason : merit};
  }

 private:
  std::string why_lost(const std::string& component, int rank) {
    if (chosen_for_ == scope::job) {
      const auto [obstacle, is_new] = job_obstacles_.try_emplace(component);
      if (is_new) obstacle->second = job_obstacle(component, made_.votes);
      if (!obstacle->second.empty()) return obstacle->second;
    }
    if (made_.error) return "it could run, but the job cannot start";
    if (!made_.open) return "it could run, but nothing needs it";
    if (chosen_for_ == scope::pair) return why_no_pair(made_.votes, classes_, component, rank);
    return preferred(made_.winners_on(rank).at(0));
  }

  const decision& made_;
  scope chosen_for_;
  std::vector<pair_class> classes_;
  std::map<std::string, std::string> job_obstacles_;
};

}  // namespace

std::vector<verdict::candidate> candidates_of(const decision& made) {
  outcome_finder fates{made};
  std::vector<std::vector<verdict::candidate>> by_component;
  const auto by_outcome = [](const verdict::candidate& left, const verdict::candidate& right) {
    return left.outcome < right.outcome;
  };
  for (const std::string& component : made.votes.components()) {
    auto& groups = by_component.emplace_back();
    for (const int rank : made.votes.everyone()) {
      verdict::candidate fate = fates.fate(component, rank);
      auto group = std::find_if(groups.begin(), groups.end(), [&](const verdict::candidate& known) {
        return known.outcome == fate.outcome && known.why == fate.why;
      });
      if (group == groups.end()) group = groups.insert(group, std::move(fate));
      group->ranks.push_back(rank);
    }
    std::stable_sort(groups.begin(), groups.end(), by_outcome);
  }
  std::stable_sort(
      by_component.begin(), by_component.end(),
      [&](const auto& left, const auto& right) { return by_outcome(left.front(), right.front()); });

  std::vector<verdict::candidate> all;
  for (const auto& groups : by_component) all.insert(all.end(), groups.begin(), groups.end());
  return all;
}

std::string_view name_of(verdict::outcome outcome) {
  switch (outcome) {
    case outcome::chosen: return "chosen";
    case outcome::lost: return "lost";
    case outcome::declined: return "declined";
    case outcome::failed: return "failed";
  }
  return "unknown";
}

}  // namespace parley::detail
