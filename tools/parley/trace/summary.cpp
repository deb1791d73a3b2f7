#include "trace/summary.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

namespace parley::tool::tracing {
namespace {

/// Passes waiting time on to the threads that were computing meanwhile. One that was itself waiting
/// passes it further, so a chain of waits ends at its origin.
class blame {
 public:
  explicit blame(const std::vector<thread_line>& lines)
      : sums(lines.size()), periods(lines.size()), lines_(lines), united_(lines.size()) {}

  /// Returns how much of the stall has found such a thread.
  std::int64_t pass_on(const stall& waiting) {
    std::int64_t found = 0;
    if (waiting.releaser >= 0) open_.push_back({{waiting.begin, waiting.released}, &waiting, 0});
    while (!open_.empty()) {
      const auto [when, cause, ties] = open_.back();
      open_.pop_back();
      const auto index = static_cast<std::size_t>(cause->releaser);
      std::int64_t now = when.begin;
      for (const stall& next : lines_[index].stalls_in(when)) {
        found += charge(index, {now, next.begin});
        now = next.end;
        // A step leads to an earlier act, or in a job that hung to one at the same time. Those may
        // form a circle.
        const period passed{std::max(when.begin, next.begin), std::min(when.end, next.released)};
        if (next.releaser < 0 || passed.length() <= 0 || next.released > cause->released) continue;
        const std::size_t in_a_row = next.released == cause->released ? ties + 1 : 0;
        if (in_a_row < lines_.size()) open_.push_back({passed, &next, in_a_row});
      }
      found += charge(index, {now, when.end});
    }
    return found;
  }

  // By thread.
  std::vector<std::int64_t> sums;
  std::vector<std::vector<period>> periods;

 private:
  struct claim {
    period when;
    const stall* cause;
    std::size_t ties;
  };

  std::int64_t charge(std::size_t index, period when) {
    // Before a thread began, its rank's main one was at work, and before that the runtime's start.
    const auto main = static_cast<std::size_t>(lines_[index].main);
    const std::int64_t begin = std::max(when.begin, lines_[main].life.begin);
    const std::int64_t split = std::max(begin, std::min(when.end, lines_[index].life.begin));
    return add(main, {begin, split}) + add(index, {split, when.end});
  }

  std::int64_t add(std::size_t index, period when) {
    if (when.length() <= 0) return 0;
    sums[index] += when.length();
    periods[index].push_back(when);
    if (periods[index].size() > 2 * united_[index] + 64) {
      unite(periods[index]);
      united_[index] = periods[index].size();
    }
    return when.length();
  }

  const std::vector<thread_line>& lines_;
  std::vector<std::size_t> united_;
  std::vector<claim> open_;
};

thread_summary summarize_thread(const thread_line& line, const std::vector<std::string>& names,
                                blame& blamed) {
  thread_summary made{.rank = line.rank, .label = line.label};
  std::map<std::pair<name_id, int>, cause_summary> causes;
  for (const stall& each : line.stalls) {
    cause_summary& sum = causes[{each.name, each.peer}];
    sum.waits += each.begins_wait ? 1 : 0;
    sum.time += each.length();
    sum.late += blamed.pass_on(each);
  }
  for (const auto& [key, sum] : causes) {
    made.causes.push_back({names[key.first], key.second, sum.waits, sum.time, sum.late});
    made.waiting += sum.time;
    made.late += sum.late;
  }
  std::ranges::stable_sort(made.causes, std::greater{}, &cause_summary::time);
  made.computing = line.life.length() - made.waiting;
  return made;
}

struct raw_step : period {
  std::size_t thread;
  const stall* waiting;  // null while it computes
};

/// The further thread that a main one has probably joined, if that computes during `when`.
std::optional<std::size_t> joined_thread(const std::vector<thread_line>& lines, std::size_t main,
                                         period when) {
  constexpr std::int64_t longest_join = 2'000'000;
  std::int64_t latest = std::max(when.begin, when.end - longest_join);
  std::optional<std::size_t> found;
  for (std::size_t index = main + 1; index < lines.size() && !lines[index].label.empty(); ++index) {
    const period life = lines[index].life;
    if (life.end <= latest || life.end > when.end) continue;
    latest = life.end;
    found = index;
  }
  return found;
}

/// Walks back from the program's end, and changes over to whoever ended a wait.
std::vector<raw_step> critical_path(const std::vector<thread_line>& lines) {
  std::vector<raw_step> steps;
  std::size_t at = 0;
  std::int64_t now = lines.front().life.end;
  std::size_t changes_now = 0;  // ranks that wait for each other for good form a circle
  const auto go_back_to = [&](std::int64_t time, const stall* waiting) {
    if (time >= now) return;
    steps.push_back({{time, std::exchange(now, time)}, at, waiting});
    changes_now = 0;
  };
  for (;;) {
    const thread_line& line = lines[at];
    const std::span<const stall> earlier = line.stalls_in({INT64_MIN, now});
    const period computing{earlier.empty() ? line.life.begin : earlier.back().end, now};
    if (const auto joined =
            line.label.empty() ? joined_thread(lines, at, computing) : std::nullopt) {
      go_back_to(lines[*joined].life.end, nullptr);
      at = *joined;
      continue;
    }
    if (earlier.empty()) {
      go_back_to(line.life.begin, nullptr);
      if (line.label.empty()) return steps;
      at = static_cast<std::size_t>(line.main);
      continue;
    }
    const stall& last = earlier.back();
    go_back_to(last.end, nullptr);
    const bool changes = last.releaser >= 0 && last.released <= now && changes_now < lines.size();
    go_back_to(changes ? last.released : last.begin, &last);
    if (!changes) continue;
    at = static_cast<std::size_t>(last.releaser);
    ++changes_now;
  }
}

/// The innermost that covers at least half of `when`, or the name whose periods together do.
std::string busiest_name(const thread_line& line, period when,
                         const std::vector<std::string>& names) {
  std::map<name_id, std::pair<std::int64_t, std::int64_t>> overlap_and_length;
  for (const named_period& each : line.names) {
    const std::int64_t overlap = std::min(each.end, when.end) - std::max(each.begin, when.begin);
    if (overlap <= 0) continue;
    overlap_and_length[each.name].first += overlap;
    overlap_and_length[each.name].second += each.length();
  }
  std::string best;
  std::int64_t shortest = INT64_MAX;
  for (const auto& [name, times] : overlap_and_length) {
    if (2 * times.first < when.length() || times.second >= shortest) continue;
    shortest = times.second;
    best = names[name];
  }
  return best;
}

void add_critical_path(program_summary& whole, const std::vector<thread_line>& lines,
                       const std::vector<std::string>& names, std::size_t most_steps) {
  std::vector<raw_step> steps = critical_path(lines);
  whole.path_length = steps.size();
  for (const raw_step& each : steps) {
    (each.waiting != nullptr ? whole.path_waiting[names[each.waiting->name]]
                             : whole.threads[each.thread].on_the_path) += each.length();
  }
  std::ranges::stable_sort(steps, std::greater{}, &period::length);
  steps.resize(std::min(steps.size(), most_steps));
  std::ranges::sort(steps, {}, &period::begin);
  for (const raw_step& each : steps) {
    // A name costs a look at all of the thread's spans.
    const bool is_named = each.length() * 1000 >= whole.life.length();
    whole.longest_steps.push_back({each, each.thread,
                                   each.waiting != nullptr ? names[each.waiting->name] : "",
                                   is_named ? busiest_name(lines[each.thread], each, names) : ""});
  }
}

}  // namespace

program_summary summarize(recorded_program& program, std::vector<std::string>& names,
                          std::size_t most_steps) {
  const std::vector<thread_line> lines = find_dependencies(program, names);
  program_summary whole{.life = lines.front().life,
                        .is_cut = program.complete_until != INT64_MAX,
                        .unended = program.unended};
  blame blamed(lines);
  for (const thread_line& each : lines) {
    whole.life.begin = std::min(whole.life.begin, each.life.begin);
    whole.threads.push_back(summarize_thread(each, names, blamed));
  }
  for (std::size_t index = 0; index < lines.size(); ++index) {
    whole.threads[index].others_lost = blamed.sums[index];
    unite(blamed.periods[index]);
    for (const period& each : blamed.periods[index])
      whole.threads[index].waited_for += each.length();
  }
  add_critical_path(whole, lines, names, most_steps);
  return whole;
}

}  // namespace parley::tool::tracing
