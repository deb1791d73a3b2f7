#include "selection/activation_round.hpp"

#include <algorithm>

#include "base/archive.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<attempt> = std::tuple{&attempt::component, &attempt::address,
                                                      &attempt::failed, &attempt::is_address_apart};

std::string pack_attempts(const std::vector<attempt>& mine) { return pack(mine); }

activation_round::activation_round(rank_values packed, address_book apart)
    : packed_(std::move(packed)), apart_(std::move(apart)) {
  for (const std::string& bytes : packed_.kinds()) {
    kinds_.push_back(unpack<std::vector<attempt>>(bytes));
  }
}

std::optional<std::pair<int, finding>> activation_round::first_failure() const {
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    for (const attempt& each : kinds_[kind]) {
      if (each.failed) return std::pair{packed_.ranks_by_kind()[kind].front(), *each.failed};
    }
  }
  return std::nullopt;
}

election activation_round::without_failures(const election& votes) const {
  election next{.framework = votes.framework, .host_of = votes.host_of};
  for (const int rank : votes.everyone()) {
    ballot cast = votes.ballot_of(rank);
    for (const attempt& each : kinds_[packed_.kind_of(rank)]) {
      if (each.failed) cast.strike(each.component, *each.failed);
    }
    next.add(cast);
  }
  return next;
}

std::string activation_round::address_of(const std::string& component, int rank) const {
  const std::vector<attempt>& known = kinds_[packed_.kind_of(rank)];
  const auto made = std::ranges::find(known, component, &attempt::component);
  if (made == known.end()) return {};
  if (!made->is_address_apart) return made->address;

  const auto [entry, is_new] = looked_up_.try_emplace(rank);
  if (is_new) entry->second = unpack<std::vector<attempt>>(apart_(rank));
  const auto found = std::ranges::find(entry->second, component, &attempt::component);
  return found != entry->second.end() ? found->address : "";
}

}  // namespace parley::detail
