#include "comparison/rounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "report/text.hpp"

namespace parley::bench {

namespace {

/// All that one contender runs and has found. Rows share it, since launchers are slow to start.
struct runner {
  const contender* who = nullptr;
  std::map<std::string, int> rounds_of;  ///< By benchmark.
  std::map<std::string, std::vector<sample>> samples;
  bool failed = false;

  [[nodiscard]] std::vector<std::string> benchmarks_in(int round) const {
    std::vector<std::string> names;
    for (const auto& [name, rounds] : rounds_of) {
      // Any other benchmark would raise the peak of memory.
      if (round < rounds) names.insert(name == "memory" ? names.begin() : names.end(), name);
    }
    return names;
  }
};

runner& runner_of(std::vector<runner>& all, const contender& who) {
  for (runner& each : all) {
    if (each.who->name == who.name && each.who->wire == who.wire) return each;
  }
  return all.emplace_back(runner{&who});
}

void take_turn(runner& next, int round, seconds duration, measurements& found) {
  const std::vector<std::string> names = next.benchmarks_in(round);
  if (next.failed || names.empty()) return;
  try {
    for (const series& result : next.who->measure(names, duration)) {
      if (result.samples.empty()) throw std::runtime_error("it gave no figure for " + result.name);
      std::vector<sample>& kept = next.samples[result.name];
      kept.insert(kept.end(), result.samples.begin(), result.samples.end());
    }
  } catch (const std::exception& failure) {
    next.failed = true;
    found.parley_failed = found.parley_failed || next.who->is_parley;
    found.failures.push_back(fmt::format("{} failed: {}", next.who->name, failure.what()));
  }
}

}  // namespace

measurements run_rounds(const std::vector<planned_row>& rows, int rounds, seconds duration) {
  std::vector<runner> runners;
  for (const planned_row& row : rows) {
    for (const seat& each : row.seats) {
      const bool counts = row.by_placement || each.is_rival || each.who.is_parley;
      int& planned = runner_of(runners, each.who).rounds_of[each.benchmark];
      planned = std::max(planned, counts ? rounds : 1);
    }
  }

  measurements found;
  progress_line progress(STDERR_FILENO);
  const auto turns = static_cast<double>(runners.size()) * rounds;
  for (int round = 0, done = 0; round < rounds; ++round) {
    for (runner& next : runners) {
      progress.show(next.who->name, done++ / turns);
      take_turn(next, round, duration, found);
    }
  }

  for (const planned_row& row : rows) {
    measured_row& filled = found.rows.emplace_back(
        measured_row{row.variant.empty() ? row.name : row.name + ' ' + row.variant, row.unit,
                     row.goal, row.by_placement});
    for (const seat& each : row.seats) {
      filled.entries.push_back({each.who.name, runner_of(runners, each.who).samples[each.quantity],
                                each.is_rival, each.guide});
    }
  }
  return found;
}

}  // namespace parley::bench
