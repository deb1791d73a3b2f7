#include "comparison/rounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "report/text.hpp"

namespace parley::bench {

namespace {

using benchmark_names = std::set<std::string>;

/// All that one contender runs and has found. Rows share it, since launchers are slow to start.
struct runner {
  const contender* who = nullptr;
  std::map<std::string, int> rounds_of;  ///< By benchmark.
  std::map<std::string, std::vector<sample>> samples;
  benchmark_names beyond_it;  ///< Those in which its job failed.
  bool failed = false;

  [[nodiscard]] benchmark_names benchmarks_in(int round) const {
    benchmark_names names;
    for (const auto& [name, rounds] : rounds_of) {
      if (round < rounds) names.insert(name);
    }
    return names;
  }

  [[nodiscard]] bool can_run(const std::string& name) const {
    return !failed && !beyond_it.contains(name);
  }

  void keep(const std::vector<series>& results, benchmark_names& left) {
    for (const series& result : results) {
      if (result.samples.empty()) throw std::runtime_error("it gave no figure for " + result.name);
      std::vector<sample>& kept = samples[result.name];
      kept.insert(kept.end(), result.samples.begin(), result.samples.end());
      left.erase(result.name);
    }
  }
};

runner& runner_of(std::vector<runner>& all, const contender& who) {
  for (runner& each : all) {
    if (each.who->name == who.name && each.who->wire == who.wire) return each;
  }
  return all.emplace_back(runner{&who});
}

void take_turn(runner& next, benchmark_names left, seconds duration, measurements& found) {
  std::erase_if(left, [&](const std::string& name) { return !next.can_run(name); });
  if (left.empty()) return;
  const auto note = [&](const std::string& what, const std::exception& failure) {
    found.parley_failed = found.parley_failed || next.who->is_parley;
    found.failures.push_back(fmt::format("{} {}: {}", next.who->name, what, failure.what()));
  };
  std::vector<std::string> names(left.begin(), left.end());
  // Any other benchmark would raise the peak of memory.
  std::ranges::stable_partition(names, [](const auto& name) { return name.ends_with("memory"); });
  try {
    next.keep(next.who->measure(names, duration), left);
  } catch (const benchmark_failure& failure) {
    note("failed in " + failure.benchmark, failure);
    next.keep(failure.results, left);
    next.beyond_it.insert(failure.benchmark);
    // A job that has never given a figure may be unable to start.
    next.failed = next.samples.empty() && next.beyond_it.size() > 1;
    take_turn(next, std::move(left), duration, found);
  } catch (const std::exception& failure) {
    note("failed", failure);
    next.failed = true;
  }
}

std::vector<judged_table> judge_so_far(const std::vector<planned_row>& rows,
                                       std::vector<runner>& runners) {
  std::vector<measured_row> measured;
  for (const planned_row& row : rows) {
    measured.push_back({row.title(), row.unit, row.goal, row.by_placement});
    for (const seat& each : row.seats) {
      const runner& its = runner_of(runners, each.who);
      const auto found = its.samples.find(each.quantity);
      // A peer is no rival in what it alone cannot do, and Parley has no figure there.
      const bool is_beyond_it = !its.failed && its.beyond_it.contains(each.benchmark);
      const bool has_samples = !is_beyond_it && found != its.samples.end();
      measured.back().entries.push_back({each.who.name,
                                         has_samples ? found->second : std::vector<sample>{},
                                         each.is_rival && !is_beyond_it, each.guide});
    }
  }
  return judge(measured);
}

using shortfall = std::map<runner*, benchmark_names>;

void add_shortfall(const planned_row& row, const judged_row& judged, std::vector<runner>& runners,
                   shortfall& all) {
  if (row.goal.bound == 0) return;
  const auto is_open = [&](std::size_t index) {
    return judged.entries[index].verdict == outcome::open;
  };
  for (std::size_t index = 0; index < row.seats.size(); ++index) {
    const seat& each = row.seats[index];
    bool is_needed = index == 0 || is_open(index);
    for (std::size_t other = 0; other < row.seats.size(); ++other) {
      is_needed = is_needed || (is_open(other) && row.seats[other].guide == each.who.name);
    }
    runner& its = runner_of(runners, each.who);
    if (is_needed && judged.entries[index].figures.count < fewest_placed_samples &&
        its.can_run(each.benchmark)) {
      all[&its].insert(each.benchmark);
    }
  }
}

/// Who has to run what, before every row can be judged against every rival in every placement.
shortfall find_shortfall(const std::vector<planned_row>& rows,
                         const std::vector<judged_table>& tables, std::vector<runner>& runners) {
  shortfall all;
  for (const planned_row& row : rows) {
    for (const judged_table& table : tables) {
      const auto judged = std::ranges::find(table.rows, row.title(), &judged_row::name);
      if (judged != table.rows.end() && table.exchange_ns)
        add_shortfall(row, *judged, runners, all);
    }
  }
  return all;
}

}  // namespace

measurements run_rounds(const std::vector<planned_row>& rows, const schedule& plan) {
  std::vector<runner> runners;
  for (const planned_row& row : rows) {
    for (const seat& each : row.seats) {
      const bool counts = row.by_placement || each.is_rival || each.who.is_parley;
      int& planned = runner_of(runners, each.who).rounds_of[each.benchmark];
      planned = std::max(planned, counts ? plan.rounds : 1);
    }
  }

  measurements found;
  progress_line progress(STDERR_FILENO);
  const stopwatch planned;
  const auto turns = static_cast<double>(runners.size()) * plan.rounds;
  for (int round = 0, done = 0; round < plan.rounds; ++round) {
    for (runner& next : runners) {
      progress.show(next.who->name, done++ / turns);
      take_turn(next, next.benchmarks_in(round), plan.duration, found);
    }
  }

  const seconds allowed = planned.elapsed() * plan.patience;
  for (const stopwatch further;; ++found.further_rounds) {
    found.tables = judge_so_far(rows, runners);
    const shortfall lacking = find_shortfall(rows, found.tables, runners);
    if (lacking.empty() || further.elapsed() >= allowed) return found;
    for (const auto& [next, names] : lacking) {
      if (further.elapsed() >= allowed) break;
      progress.show("open rows: " + next->who->name, further.elapsed() / allowed);
      take_turn(*next, names, plan.duration, found);
    }
  }
}

}  // namespace parley::bench
