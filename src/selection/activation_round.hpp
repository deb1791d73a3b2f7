#pragma once

#include <optional>
#include <string>
#include <vector>

#include "selection/election.hpp"

namespace parley::detail {

/// What came of one rank's attempt to activate a winner.
struct attempt {
  std::string component;
  std::string address = {};
  std::optional<finding> failed = {};
};

std::string pack_attempts(const std::vector<attempt>& mine);

/// The attempts of all ranks.
class activation_round {
 public:
  explicit activation_round(const std::vector<std::string>& packed_by_rank);

  [[nodiscard]] bool succeeded() const;

  /// The same election without the offers that failed. An offer is never restored, so a
  /// negotiation ends after as many rounds as there are offers, at most.
  [[nodiscard]] election without_failures(const election& votes) const;

  /// Empty if the rank did not activate the component.
  [[nodiscard]] std::string address_of(const std::string& component, int rank) const;

 private:
  std::vector<std::vector<attempt>> by_rank_;
};

}  // namespace parley::detail
