#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "parley/verdict.hpp"
#include "selection/election.hpp"

namespace parley::detail {

/// A pure function of an election, and so the same on every rank.
struct decision {
  election votes;
  bool open = false;  ///< False if the framework was only surveyed, or cannot open.
  std::map<std::string, rank_set> winners = {};  ///< The ranks that run each chosen component.
  std::optional<diagnostic> error = {};          ///< Why the framework cannot open.

  [[nodiscard]] std::vector<std::string> winners_on(int rank) const;
};

decision decide(election votes);

/// What became of each component.
std::vector<verdict::candidate> candidates_of(const decision& made);

std::string_view name_of(verdict::outcome outcome);

}  // namespace parley::detail
