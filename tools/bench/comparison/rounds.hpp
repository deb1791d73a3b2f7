#pragma once

#include <string>
#include <vector>

#include "comparison/rows.hpp"

namespace parley::bench {

struct measurements {
  std::vector<measured_row> rows;
  std::vector<std::string> failures;  ///< One for each program that failed, and was not run again.
  bool parley_failed = false;
};

/// In each round, every contender of `rows` runs each of its benchmarks for about `duration`.
/// Shows progress if standard error is a terminal.
measurements run_rounds(const std::vector<planned_row>& rows, int rounds, seconds duration);

}  // namespace parley::bench
