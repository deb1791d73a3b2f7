#include "selection/negotiation.hpp"

#include <algorithm>
#include <utility>

namespace parley::detail {
namespace {

/// Whether all ranks met it alike, and so can go on together to the next offer.
bool leaves_ranks_in_step(const refusal& refused) {
  return refused.agreed && !refused.said.code.starts_with("job.");
}

}  // namespace

negotiation::step negotiation::vote(election empty, const ballot& mine) {
  votes_ = std::move(empty);
  return gather{"choosing " + votes_.framework, pack_ballot(mine)};
}

negotiation::step negotiation::choose(election votes) {
  return resume(
      decisions_.emplace_back(std::make_shared<const decision>(decide(std::move(votes)))));
}

negotiation::step negotiation::resume(std::shared_ptr<const decision> made) {
  made_ = std::move(made);
  if (made_->error) return beneath_ ? with_other_ways(*beneath_) : refusal{*made_->error, true};
  activate next{made_->winners_on(options_.voter)};
  std::erase_if(
      active_, [&](const auto& each) { return std::ranges::count(next.winners, each.first) == 0; });
  return next;
}

negotiation::step negotiation::on_activated(std::vector<activated> outcomes) {
  const std::vector<std::string> winners = made_->winners_on(options_.voter);
  std::vector<attempt> attempts;
  std::vector<attempt> addresses;
  for (activated& each : outcomes) {
    const std::string& name = winners.at(attempts.size());
    const bool is_apart =
        options_.looks_up_addresses && !each.address.empty() && !each.made->has_common_address();
    if (is_apart) addresses.push_back({name, std::exchange(each.address, {})});
    if (each.beneath) beneath_ = each.beneath;
    if (each.made) active_[name] = std::move(each.made);
    attempts.push_back({name, std::move(each.address), std::move(each.failed), is_apart});
  }
  if (beneath_ && !leaves_ranks_in_step(*beneath_)) return *beneath_;
  return gather{"starting " + made_->votes.framework, pack_attempts(attempts),
                addresses.empty() ? "" : pack_attempts(addresses)};
}

negotiation::step negotiation::on_gathered(const rank_values& payloads, address_book apart) {
  if (!made_) {
    votes_.count(payloads);
    if (options_.opens) return choose(std::move(votes_));
    made_ = std::make_shared<const decision>(decision{.votes = std::move(votes_)});
    return agreed{};
  }
  round_ = std::make_shared<const activation_round>(payloads, std::move(apart));
  const auto failed = round_->first_failure();
  if (!failed) return agreed{};
  if (options_.falls_back) return choose(round_->without_failures(made_->votes));
  return refusal{describe(severity::error, {failed->first}, {}, failed->second), true};
}

address_book negotiation::addresses_of(std::string component) const {
  return [round = round_, name = std::move(component)](int rank) {
    return round->address_of(name, rank);
  };
}

// A requirement that the framework beneath cannot meet might have been met in this one.
refusal negotiation::with_other_ways(refusal refused) const {
  if (refused.said.code != "require.unmet") return refused;
  for (const verdict::candidate& each : candidates_of(*made_)) {
    if (each.outcome == verdict::outcome::failed) continue;
    refused.said.details.push_back(made_->votes.origin_of(each.component) + ": " + each.why);
  }
  return refused;
}

}  // namespace parley::detail
