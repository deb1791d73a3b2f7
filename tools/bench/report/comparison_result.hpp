#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/series.hpp"
#include "report/statistics.hpp"

// How `tools/bench/compare` judges samples, and what it prints.
namespace parley::bench {

struct target {
  enum class kind { ratio_at_most, ratio_at_least, value_at_most, excess_at_most };
  kind is = kind::value_at_most;
  double bound = 0;      ///< 0 if the row only shows figures.
  double exchanges = 0;  ///< A figure within this many bare exchanges meets it against all.
  double mean = 0;       ///< For rows of one name: the bound on the geometric mean of their ratios.
};

/// One program's samples in a row.
struct entry {
  std::string name;
  std::vector<sample> samples;
  bool is_rival = false;  ///< The target must hold against it. Otherwise it is only shown.
  std::string guide;      ///< If it cannot be bracketed: the entry by which to sort its samples.
};

struct measured_row {
  std::string name;
  std::string unit;
  target goal;
  bool by_placement = false;
  std::vector<entry> entries;  ///< Parley comes first.
};

/// `open` means that a program had too few samples, or that there is no rival.
enum class outcome { no_target, met, open, missed };

/// For a median within a placement. Rows whose samples are long make do with one.
inline constexpr std::size_t fewest_placed_samples = 3;

struct judged_entry {
  std::string name;
  summary figures;
  std::optional<double> ratio;     ///< Parley's median over this one.
  std::optional<outcome> verdict;  ///< For a rival.
};

struct judged_row {
  std::string name;
  std::string unit;
  target goal;
  outcome verdict = outcome::open;
  std::vector<judged_entry> entries;
};

struct judged_table {
  std::optional<double> exchange_ns;  ///< Empty for the rows in which placement plays no part.
  std::vector<judged_row> rows;
};

struct comparison_result {
  std::string machine;
  int rounds = 0;
  std::vector<judged_table> tables;
  std::vector<std::string> notes;
};

/// Gives one table for each placement that the samples show, and one for the other rows. Rows
/// with a `target::mean` are named `FAMILY MEMBER`, and each family gets a row `FAMILY mean`.
std::vector<judged_table> judge(const std::vector<measured_row>& rows);

std::string name_of(outcome verdict);
std::string describe(const target& goal, const std::string& unit);

std::string as_text(const comparison_result& result);
std::string as_json(const comparison_result& result);

}  // namespace parley::bench
