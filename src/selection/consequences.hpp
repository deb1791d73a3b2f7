#pragma once

#include <optional>
#include <string>
#include <vector>

#include "selection/decision.hpp"

// What the user hears of a set of decisions. A finding gets its severity here, from what became of
// its component. Every rank derives the same diagnostics.
namespace parley::detail {

/// One line for each candidate, for verbosity 10.
std::vector<diagnostic> selection_notes(const decision& made);

/// What is due at once: a setting without effect, or a finding of a component that is in use from
/// the start.
std::vector<diagnostic> start_warnings(const decision& made);

/// Is due when `carrier` first has traffic for one of `peers`.
struct deferred_warning {
  std::string carrier;            ///< `framework/component`.
  std::optional<rank_set> peers;  ///< Empty for any.
  diagnostic warning;
};

std::vector<deferred_warning> deferred_warnings(const std::vector<decision>& all, int rank);

}  // namespace parley::detail
