#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bootstrap/bootstrap.hpp"
#include "parley/component/finding.hpp"

namespace parley::detail {

/// One rank's part in one collective step.
struct contribution {
  std::string step;  ///< What the ranks are doing, in words: `choosing messaging`.
  std::vector<std::string> payloads = {};  ///< For all ranks. Put apart what many have in common.
  std::string address = {};                ///< For the few that will ask for it.
  std::optional<finding> trouble = {};     ///< Why this rank cannot go on.
};

/// What came of a step.
struct exchanged {
  rank_table payloads = {};  ///< Those of a lost rank are empty.
  address_book addresses = {};
  int first_survivor = 0;
};

/// The values that a rank gathers. The first is its wire version, in decimal; that much never
/// changes, so that any two builds can name each other's version.
std::vector<std::string> seal(const contribution& mine);

/// Throws a `refusal` that is the same on all ranks if their wire versions or steps differ, or if
/// one is in trouble.
exchanged unseal(rank_table all);

/// Seals, gathers and unseals. In a large job the addresses stay with the launcher, and looking one
/// up may throw `failure`. `number` counts this rank's exchanges. Blocks.
exchanged exchange(const std::shared_ptr<bootstrap>& launcher, contribution mine, unsigned number,
                   bootstrap::time_point deadline);

}  // namespace parley::detail
