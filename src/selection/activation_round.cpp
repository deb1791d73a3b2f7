#include "selection/activation_round.hpp"

#include <algorithm>

#include "core/archive.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<attempt> =
    std::tuple{&attempt::component, &attempt::address, &attempt::failed};

std::string pack_attempts(const std::vector<attempt>& mine) { return pack(mine); }

activation_round::activation_round(const std::vector<std::string>& packed_by_rank) {
  by_rank_.reserve(packed_by_rank.size());
  for (const std::string& bytes : packed_by_rank) {
    by_rank_.push_back(unpack<std::vector<attempt>>(bytes));
  }
}

bool activation_round::succeeded() const {
  return std::all_of(by_rank_.begin(), by_rank_.end(), [](const std::vector<attempt>& made) {
    return std::none_of(made.begin(), made.end(), [](const attempt& each) { return each.failed; });
  });
}

election activation_round::without_failures(const election& votes) const {
  election next{.framework = votes.framework, .host_of = votes.host_of};
  for (const int rank : votes.everyone()) {
    ballot cast = votes.ballot_of(rank);
    for (const attempt& each : by_rank_.at(static_cast<std::size_t>(rank))) {
      if (each.failed) cast.strike(each.component, *each.failed);
    }
    next.add(cast);
  }
  return next;
}

std::string activation_round::address_of(const std::string& component, int rank) const {
  for (const attempt& each : by_rank_.at(static_cast<std::size_t>(rank))) {
    if (each.component == component) return each.address;
  }
  return {};
}

}  // namespace parley::detail
