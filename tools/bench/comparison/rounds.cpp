#include "comparison/rounds.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <future>
#include <stdexcept>
#include <thread>

#include "comparison/runner.hpp"
#include "harness/machine.hpp"
#include "report/text.hpp"

namespace parley::bench {

namespace {

/// The time of a bare exchange between the two cores, as the host has placed them now.
double current_exchange_ns() {
  const std::string name = "/parley-compare-" + std::to_string(::getpid());
  const std::array rings{bare_ring::open(name, 0), bare_ring::open(name, 1)};
  bare_ring::unlink(name);
  if (!rings[0] || !rings[1]) throw std::runtime_error("cannot map the shared memory " + name);
  const std::vector<int> cores = allowed_cores();
  const auto time_as = [&](std::size_t side) {
    confine_to({cores.at(side)});
    return rings.at(side)->placement_ns();
  };
  const auto other = std::async(std::launch::async, time_as, 1);
  return std::async(std::launch::async, time_as, 0).get();
}

/// Programs of one row that run one after the other, and so most likely in one placement.
struct lineup {
  std::vector<const seat*> seats;
};

/// What lacks the samples for a verdict in one placement.
struct shortfall {
  double exchange_ns;
  std::vector<lineup> lineups;
};

class round_runner {
 public:
  round_runner(const std::vector<planned_row>& rows, seconds duration) : rows_(rows) {
    for (const planned_row& row : rows) {
      lineup all;
      for (const seat& each : row.seats) {
        if (find_runner(each) == runners_.end()) runners_.emplace_back(each.who, duration);
        all.seats.push_back(&each);
      }
      if (row.by_placement) placed_.push_back(all);
    }
  }

  /// `show` gets the activity, and the part of the round that is done.
  void run_round(bool is_first, const std::function<void(std::string_view, double)>& show) {
    for (runner& next : runners_) {
      show(next.who.name, 0);
      next.run(unplaced_benchmarks(next, is_first));
    }
    run_lineups(placed_, [&](const lineup& next, double part) {
      show(next.seats.front()->benchmark, part);
      return true;
    });
  }

  /// Asks `wanted` before each lineup whether to run it.
  void run_lineups(const std::vector<lineup>& lineups,
                   const std::function<bool(const lineup&, double part)>& wanted) {
    for (const lineup& next : lineups) {
      for (const seat* each : next.seats) runner_of(*each).plan_turn(each->benchmark);
    }
    for (double done = 0; const lineup& next : lineups) {
      for (const seat* each : next.seats) runner_of(*each).prepare_turn(each->benchmark);
      const bool runs = wanted(next, done++ / static_cast<double>(lineups.size()));
      for (const seat* each : next.seats) {
        runner_of(*each).take_turn(each->benchmark, runs ? turns::word::run : turns::word::skip);
      }
      for (const seat* each : next.seats) runner_of(*each).finish_turns();
    }
  }

  std::vector<judged_table> judge_so_far() {
    std::vector<measured_row> measured;
    for (const planned_row& row : rows_) {
      measured.push_back({row.title(), row.unit, row.goal, row.by_placement});
      for (const seat& each : row.seats) {
        const runner& its = runner_of(each);
        // A peer is no rival in a benchmark that it cannot run.
        const bool is_excused = !each.who.is_parley && its.fails_only_in(each.benchmark);
        measured.back().entries.push_back({each.who.name,
                                           its.samples_of(each.benchmark, each.quantity),
                                           each.is_rival && !is_excused, each.guide});
      }
    }
    return judge(measured);
  }

  std::vector<shortfall> shortfalls_in(const std::vector<judged_table>& tables) {
    std::vector<shortfall> all;
    for (const judged_table& table : tables) {
      if (!table.exchange_ns) continue;
      shortfall lacking{*table.exchange_ns};
      for (const planned_row& row : rows_) {
        const auto judged = std::ranges::find(table.rows, row.title(), &judged_row::name);
        if (judged == table.rows.end() || row.goal.bound == 0) continue;
        const lineup needed = needed_for(row, *judged);
        if (!needed.seats.empty()) lacking.lineups.push_back(needed);
      }
      if (!lacking.lineups.empty()) all.push_back(lacking);
    }
    return all;
  }

  void add_failures(measurements& found) const {
    for (const runner& each : runners_) {
      found.failures = found.failures + each.failures();
      if (each.who.is_parley && !each.failures().empty()) found.parley_failed = true;
    }
  }

 private:
  std::deque<runner>::iterator find_runner(const seat& taken) {
    return std::ranges::find_if(runners_, [&](const runner& each) {
      return each.who.name == taken.who.name && each.who.wire == taken.who.wire;
    });
  }

  runner& runner_of(const seat& taken) { return *find_runner(taken); }

  /// A peer that is only shown runs these in the first round only.
  std::vector<std::string> unplaced_benchmarks(const runner& next, bool is_first) {
    std::set<std::string> names;
    for (const planned_row& row : rows_) {
      for (const seat& each : row.seats) {
        const bool counts = is_first || each.is_rival || each.who.is_parley;
        if (!row.by_placement && counts && &runner_of(each) == &next) names.insert(each.benchmark);
      }
    }
    return {names.begin(), names.end()};
  }

  lineup needed_for(const planned_row& row, const judged_row& judged) {
    const auto lacks = [&](std::size_t index) {
      const seat& each = row.seats[index];
      return judged.entries[index].figures.count < fewest_placed_samples &&
             runner_of(each).can_run(each.benchmark);
    };
    const auto is_awaited = [&](const std::string& name) {
      for (std::size_t index = 0; index < row.seats.size(); ++index) {
        const seat& each = row.seats[index];
        if (each.is_rival && lacks(index) && (each.who.name == name || each.guide == name)) {
          return true;
        }
      }
      return false;
    };
    lineup needed;
    const seat& ours = row.seats.front();
    if (!runner_of(ours).can_run(ours.benchmark)) return needed;
    for (std::size_t index = 0; index < row.seats.size(); ++index) {
      const seat& each = row.seats[index];
      if (lacks(index) && (index == 0 || is_awaited(each.who.name))) needed.seats.push_back(&each);
    }
    return needed;
  }

  const std::vector<planned_row>& rows_;
  std::deque<runner> runners_;
  std::vector<lineup> placed_;
};

}  // namespace

measurements run_rounds(const std::vector<planned_row>& rows, const schedule& plan) {
  round_runner all(rows, plan.duration);
  progress_line progress(STDERR_FILENO);
  const stopwatch planned;
  for (int round = 0; round < plan.rounds; ++round) {
    all.run_round(round == 0, [&](std::string_view activity, double part) {
      progress.show(activity, (round + part) / plan.rounds);
    });
  }

  const seconds allowed = planned.elapsed() * plan.patience;
  const stopwatch further;
  const auto has_time = [&] {
    if (further.elapsed() >= allowed) return false;
    progress.show("open rows", further.elapsed() / allowed);
    return true;
  };
  measurements found{all.judge_so_far()};
  std::vector<shortfall> lacking = all.shortfalls_in(found.tables);
  while (!lacking.empty() && has_time()) {
    const double now = current_exchange_ns();
    const auto here = std::ranges::find_if(
        lacking, [&](const auto& each) { return alike(each.exchange_ns, now); });
    if (here == lacking.end()) {
      // Only the host can bring the missing placement back.
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      continue;
    }
    all.run_lineups(here->lineups, [&](const lineup& /*next*/, double /*part*/) {
      return has_time() && alike(here->exchange_ns, current_exchange_ns());
    });
    ++found.further_rounds;
    found.tables = all.judge_so_far();
    lacking = all.shortfalls_in(found.tables);
  }
  all.add_failures(found);
  return found;
}

}  // namespace parley::bench
