#pragma once

#include <string>
#include <vector>

#include "comparison/rows.hpp"

namespace parley::bench {

struct measurements {
  std::vector<judged_table> tables;
  int further_rounds = 0;
  std::vector<std::string> failures;  ///< What failed is not run again.
  bool parley_failed = false;
};

struct schedule {
  int rounds = 8;
  seconds duration{0.1};
  double patience = 1;  ///< Further rounds may take this many times as long as the planned ones.
};

/// In each round, every contender of `rows` runs each of its benchmarks for about the duration.
/// The programs of a row that depends on the placement run right after each other. Further rounds
/// run what lacks the samples for a verdict in the present placement. Shows progress if standard
/// error is a terminal.
measurements run_rounds(const std::vector<planned_row>& rows, const schedule& plan);

}  // namespace parley::bench
