#include "run/agreements.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bootstrap/pmi/wire.hpp"
#include "selection/rank_values.hpp"

namespace parley::tool {

void agreements::propose(const std::string& group, std::vector<int> members, int rank,
                         std::string value) {
  auto joined = std::ranges::find_if(open_, [&](const agreement& each) {
    return each.group == group && !each.proposals.contains(rank);
  });
  if (joined == open_.end()) joined = open_.insert(joined, {group, std::move(members)});
  if (!value.empty()) joined->proposals[rank] = std::move(value);
}

void agreements::advance(const roll_call& presence_of, const notifier& notify) {
  for (auto each = open_.begin(); each != open_.end();) {
    each = advance(*each, presence_of, notify) ? open_.erase(each) : std::next(each);
  }
}

bool agreements::advance(agreement& one, const roll_call& presence_of, const notifier& notify) {
  const auto is_lost = [&](int rank) { return presence_of(rank) == presence::lost; };
  const auto lost = std::ranges::find_if(one.members, is_lost);
  if (lost != one.members.end() && !std::exchange(one.has_warned, true)) {
    const std::string warning = fmt::format("what=shrinking group={} rank={}", one.group, *lost);
    for (const int rank : one.members) notify(rank, warning);
  }

  const auto is_awaited = [&](int rank) {
    return presence_of(rank) == presence::present && !one.proposals.contains(rank);
  };
  if (std::ranges::any_of(one.members, is_awaited)) return false;
  detail::rank_values survivors;
  for (const int rank : one.members) {
    const auto found = one.proposals.find(rank);
    survivors.add(found == one.proposals.end() || is_lost(rank) ? "" : found->second);
  }
  const std::string result =
      fmt::format("what=survivors group={} members={} value={}", one.group, one.members.size(),
                  detail::pmi::to_text(detail::pack_table({survivors})));
  for (const auto& [rank, value] : one.proposals) notify(rank, result);
  return true;
}

}  // namespace parley::tool
