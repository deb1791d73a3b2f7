#pragma once

#include <string>
#include <vector>

#include "comparison/contenders.hpp"
#include "report/comparison_result.hpp"

namespace parley::bench {

/// A contender's part in a row.
struct seat {
  contender who;
  bool is_rival = false;
  std::string guide;      ///< See `entry`.
  std::string benchmark;  ///< Empty for the row's.
  std::string quantity;   ///< The series that counts; empty for the one named as the benchmark.
};

/// One target, and who has to run what to judge it.
struct planned_row {
  std::string name;     ///< Selects it on the command line.
  std::string variant;  ///< Tells apart rows of one name.
  std::string benchmark;
  std::string unit;
  target goal;
  bool by_placement = false;  ///< Otherwise a seat that is only shown runs in one round only.
  std::vector<seat> seats;    ///< Parley comes first.

  [[nodiscard]] std::string title() const { return variant.empty() ? name : name + ' ' + variant; }
};

/// Every row that can be measured with `peers`. `options` go to each `parley run`.
std::vector<planned_row> plan_rows(const std::vector<installation>& peers, const command& options);

}  // namespace parley::bench
