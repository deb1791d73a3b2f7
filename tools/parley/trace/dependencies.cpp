#include "trace/dependencies.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace parley::tool::tracing {
namespace {

// Parley answers a message within one poll, which takes less than this.
constexpr std::int64_t longest_relay = 1'000'000;
constexpr int most_relays = 64;

// A thread of the command `parley` itself has the label `parley (NUMBER)`.
bool is_parleys(const recorded_thread& thread) {
  return thread.label.starts_with("parley ") && !thread.label.starts_with("parley (");
}

// A trace of release 0.1 does not say which thread made the runtime, or when.
void guess_main_thread(recorded_rank& rank) {
  std::size_t most_waits = 0;
  rank.program = {INT64_MAX, 0};
  for (const auto& [number, thread] : rank.threads) {
    rank.program = {std::min(rank.program.begin, thread.active.begin),
                    std::max(rank.program.end, thread.active.end)};
    if (thread.waits.size() <= most_waits) continue;
    most_waits = thread.waits.size();
    rank.main_thread = number;
  }
  rank.program.begin = std::min(rank.program.begin, rank.program.end);
}

/// Gives the line the parts of `waits` that lie in its life, and in none of `busy`.
void add_stalls(thread_line& line, std::vector<recorded_wait>& waits, std::vector<period> busy) {
  unite(busy);
  std::ranges::sort(waits, {}, &period::begin);
  std::int64_t now = line.life.begin;
  auto next_busy = busy.begin();
  for (const recorded_wait& wait : waits) {
    const std::int64_t end = std::min(wait.end, line.life.end);
    bool is_first = true;
    for (now = std::max(now, wait.begin); now < end;) {
      while (next_busy != busy.end() && next_busy->end <= now) ++next_busy;
      const period pause = next_busy != busy.end() ? *next_busy : period{end, end};
      if (pause.begin > now) {
        stall& part = line.stalls.emplace_back(stall{wait});
        static_cast<period&>(part) = {now, std::min(pause.begin, end)};
        part.begins_wait = std::exchange(is_first, false);
      }
      now = std::min(pause.end, end);
    }
  }
}

class dependency_finder {
 public:
  dependency_finder(recorded_program& program, std::vector<std::string>& names)
      : program_(program), names_(names) {
    for (auto& [number, rank] : program.ranks) add_lines(number, rank);
    for (auto& [instance, entries] : program.entries) std::ranges::sort(entries, {}, &moment::time);
    program.entries.erase(0);
    for (thread_line& line : lines) {
      std::vector<stall> explained;
      for (const stall& each : line.stalls) add_with_releaser(explained, line.rank, each);
      line.stalls = std::move(explained);
    }
    await_last_rank();
  }

  std::vector<thread_line> lines;

 private:
  void add_lines(int number, recorded_rank& rank) {
    if (rank.main_thread == 0) guess_main_thread(rank);
    std::ranges::sort(rank.arrivals, {}, &recorded_arrival::time);
    std::ranges::sort(rank.collectives, {}, &period::end);
    for (auto& [sender, times] : rank.matches) std::ranges::sort(times);
    for (const recorded_collective& each : rank.collectives) collective_names_.insert(each.name);

    const int main = main_lines_[number] = static_cast<int>(lines.size());
    const std::int64_t end = std::min(rank.program.end, program_.complete_until);
    const period life{std::min(rank.program.begin, end), end};
    recorded_thread& first = rank.threads[rank.main_thread];
    for (const auto& [id, thread] : rank.threads) {
      if (is_parleys(thread))
        first.code.insert(first.code.end(), thread.code.begin(), thread.code.end());
    }
    add_line({.rank = number, .main = main, .life = life}, first);
    for (auto& [id, thread] : rank.threads) {
      const period own{std::max(thread.active.begin, life.begin),
                       std::min(thread.active.end, life.end)};
      if (&thread == &first || is_parleys(thread) || own.length() <= 0) continue;
      other_lines_[{number, id}] = static_cast<int>(lines.size());
      add_line({.rank = number, .label = thread.label, .main = main, .life = own}, thread);
    }
  }

  void add_line(thread_line line, recorded_thread& thread) {
    add_stalls(line, thread.waits, {thread.code.begin(), thread.code.end()});
    line.names = std::move(thread.spans);
    line.names.insert(line.names.end(), thread.code.begin(), thread.code.end());
    lines.push_back(std::move(line));
  }

  void add_with_releaser(std::vector<stall>& explained, int own, stall part) const {
    const recorded_rank& rank = program_.ranks.at(own);
    const std::string& operation = names_[part.name];
    // A collective waits for the last rank to call it, and then for its messages.
    if (const moment entry = part.peer < 0 ? last_entry(rank, part) : moment{};
        entry.time > part.begin && entry.rank != own) {
      stall before = part;
      before.end = part.begin = entry.time;
      part.begins_wait = false;
      explained.push_back(released_by(before, entry));
    }
    moment release = program_.unended.empty() ? moment{} : missing_rank(own, part);
    if (release.time <= part.begin && operation == "send") release = last_match(own, part);
    if (release.time <= part.begin && operation != "timer") {
      // The holder of a lock need not be the rank that the lock is on.
      release = origin_of(last_sent(rank, part, operation == "lock" ? -1 : part.peer), part.begin);
    }
    if (part.length() > 0)
      explained.push_back(release.time > part.begin ? released_by(part, release) : part);
  }

  [[nodiscard]] int line_of(const moment& act) const {
    const auto other = other_lines_.find({act.rank, act.thread});
    return other != other_lines_.end() ? other->second : main_lines_.at(act.rank);
  }

  [[nodiscard]] stall released_by(stall part, const moment& act) const {
    part.releaser = line_of(act);
    part.released = std::min(act.time, part.end);  // the clocks of two hosts differ a little
    return part;
  }

  /// Parley itself may have sent a message because another had just arrived, as a step of a
  /// collective or to grant a lock. This follows such sends back, as far as they lie after `since`.
  [[nodiscard]] moment origin_of(moment sent, std::int64_t since) const {
    for (int relays = 0; relays < most_relays && sent.time > since; ++relays) {
      const recorded_rank& rank = program_.ranks.at(sent.rank);
      const auto waiting =
          lines[static_cast<std::size_t>(line_of(sent))].stalls_in({sent.time - 1, sent.time});
      const bool is_actor = rank.threads.at(sent.thread).label.starts_with("parley progress");
      if (waiting.empty() && !is_actor) break;
      const std::int64_t idle_since = is_actor ? since : std::max(since, waiting.front().begin);
      const auto later =
          std::ranges::upper_bound(rank.arrivals, sent.time, {}, &recorded_arrival::time);
      if (later == rank.arrivals.begin()) break;
      const recorded_arrival& cause = *std::prev(later);
      const auto earlier = program_.sends.find(cause.message);
      if (cause.thread != sent.thread || sent.time - cause.time > longest_relay ||
          earlier == program_.sends.end() || earlier->second.time <= idle_since) {
        break;
      }
      sent = earlier->second;
    }
    return sent;
  }

  /// For a wait that never ended, or that the death of a rank has ended: the rank that has not
  /// come.
  [[nodiscard]] moment missing_rank(int own, const stall& part) const {
    const auto is_silent = [&](int number) {
      const recorded_rank& other = program_.ranks.at(number);
      return number != own && !other.has_ended && other.last_call < part.begin;
    };
    if (part.peer >= 0) {
      const bool is_missing =
          program_.ranks.contains(part.peer) &&
          (!part.has_ended || (names_[part.name] == "receive" && is_silent(part.peer)));
      return is_missing ? moment{part.peer, 0, part.end} : moment{};
    }
    const std::vector<recorded_collective>& calls = program_.ranks.at(own).collectives;
    const auto call = std::ranges::lower_bound(calls, part.begin, {}, &period::end);
    if (call == calls.end() || call->name != part.name ||
        !program_.entries.contains(call->instance))
      return {};
    const std::vector<moment>& entries = program_.entries.at(call->instance);
    for (const int number : program_.unended) {
      const bool has_called = std::ranges::count(entries, number, &moment::rank) > 0;
      if (!has_called && (!part.has_ended || is_silent(number))) return {number, 0, part.end};
    }
    return {};
  }

  /// Of the last collective that ended in the stall, unless that names another.
  [[nodiscard]] moment last_entry(const recorded_rank& rank, const stall& part) const {
    const bool is_named = collective_names_.contains(part.name);
    auto call = std::ranges::upper_bound(rank.collectives, part.end, {}, &period::end);
    while (call != rank.collectives.begin() && (--call)->end >= part.begin) {
      const auto entries = program_.entries.find(call->instance);
      if ((is_named && call->name != part.name) || entries == program_.entries.end()) continue;
      const auto later = std::ranges::upper_bound(entries->second, call->end, {}, &moment::time);
      if (later != entries->second.begin()) return *std::prev(later);
    }
    return {};
  }

  /// When the peer last matched a large message of this rank's.
  [[nodiscard]] moment last_match(int own, const stall& part) const {
    const auto peer = program_.ranks.find(part.peer);
    if (peer == program_.ranks.end() || !peer->second.matches.contains(own)) return {};
    const std::vector<std::int64_t>& times = peer->second.matches.at(own);
    const auto later = std::ranges::upper_bound(times, part.end);
    return later != times.begin() ? moment{part.peer, 0, *std::prev(later)} : moment{};
  }

  /// The send of the last message that arrived in the stall, from `peer` unless that is negative.
  [[nodiscard]] moment last_sent(const recorded_rank& rank, const stall& part, int peer) const {
    auto next = std::ranges::upper_bound(rank.arrivals, part.end, {}, &recorded_arrival::time);
    while (next != rank.arrivals.begin() && (--next)->time >= part.begin) {
      const auto sent = program_.sends.find(next->message);
      if (sent == program_.sends.end() || (part.lane >= 0 && next->lane != part.lane)) continue;
      if (peer < 0 || sent->second.rank == peer) return sent->second;
    }
    return {};
  }

  void await_last_rank() {
    const auto last =
        std::ranges::max_element(lines, {}, [](const thread_line& each) { return each.life.end; });
    if (last == lines.end()) return;
    const std::int64_t end = last->life.end;
    const int releaser = last->main;
    const auto name = static_cast<name_id>(names_.size());
    names_.emplace_back("end of the job");
    for (thread_line& line : lines) {
      if (!line.label.empty() || line.life.end == end) continue;
      line.stalls.push_back({{{{line.life.end, end}, name}}, releaser, end, true});
      line.life.end = end;
    }
  }

  recorded_program& program_;
  std::vector<std::string>& names_;
  std::set<name_id> collective_names_;
  std::map<int, int> main_lines_;
  std::map<std::pair<int, std::int64_t>, int> other_lines_;  // by rank and thread
};

}  // namespace

std::span<const stall> thread_line::stalls_in(period when) const {
  const auto first = std::ranges::upper_bound(stalls, when.begin, {}, &period::end);
  return {first, std::ranges::lower_bound(first, stalls.end(), when.end, {}, &period::begin)};
}

void unite(std::vector<period>& periods) {
  std::ranges::stable_sort(periods, {}, &period::begin);
  std::size_t kept = 0;
  for (const period& each : periods) {
    if (kept > 0 && each.begin <= periods[kept - 1].end) {
      periods[kept - 1].end = std::max(periods[kept - 1].end, each.end);
    } else {
      periods[kept++] = each;
    }
  }
  periods.resize(kept);
}

std::vector<thread_line> find_dependencies(recorded_program& program,
                                           std::vector<std::string>& names) {
  return dependency_finder(program, names).lines;
}

}  // namespace parley::tool::tracing
