#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "parley/component/component.hpp"
#include "selection/election.hpp"
#include "selection/rank_values.hpp"

namespace parley::detail {

/// What came of one rank's attempt to activate a winner.
struct attempt {
  std::string component;
  std::string address = {};
  std::optional<finding> failed = {};
  bool is_address_apart = false;  ///< It is among the attempts that have to be looked up.
};

std::string pack_attempts(const std::vector<attempt>& mine);

/// The attempts of all ranks.
class activation_round {
 public:
  /// `apart` gives the packed attempts that hold a rank's other addresses.
  explicit activation_round(rank_values packed, address_book apart = {});

  /// The lowest rank on which an attempt failed, and why. Empty if all succeeded.
  [[nodiscard]] std::optional<std::pair<int, finding>> first_failure() const;

  /// The same election without the offers that failed. An offer is never restored, so a
  /// negotiation ends after as many rounds as there are offers, at most.
  [[nodiscard]] election without_failures(const election& votes) const;

  /// Empty if the rank did not activate the component. With the lane held, which guards the
  /// addresses that have been looked up.
  [[nodiscard]] std::string address_of(const std::string& component, int rank) const;

 private:
  rank_values packed_;
  std::vector<std::vector<attempt>> kinds_;
  address_book apart_;
  mutable std::map<int, std::vector<attempt>> looked_up_;
};

}  // namespace parley::detail
