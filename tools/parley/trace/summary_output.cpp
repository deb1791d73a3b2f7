// `parley trace --summary`: prints where the time of a trace went.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/text_table.hpp"
#include "commands.hpp"
#include "config/wording.hpp"
#include "trace/jobs.hpp"
#include "trace/merge.hpp"
#include "trace/summary.hpp"
#include "trace/timeline.hpp"

namespace parley::tool {
namespace tracing {
namespace {

constexpr std::size_t steps_in_text = 10;
constexpr std::size_t causes_in_text = 5;

std::string time_text(std::int64_t nanoseconds) {
  auto value = static_cast<double>(nanoseconds);
  for (const char* unit : {"ns", "us", "ms"}) {
    if (value < 999.5) return fmt::format("{:.3g} {}", value, unit);
    value /= 1000;
  }
  return fmt::format("{:.2f} s", value);
}

/// A user's name, which must not break a table's line or steer the terminal.
std::string one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char each) { return each < ' ' || each == 127; }, ' ');
  return text;
}

std::string who(const thread_summary& thread) {
  return fmt::format("rank {}{}", thread.rank,
                     thread.label.empty() ? "" : ", " + one_line(thread.label));
}

void print_threads(const program_summary& whole) {
  std::vector<detail::row> rows{
      {"", "computing", "waiting", "for late ranks", "others wait for it"}};
  std::vector<detail::row> causes{{"", "waits for", "times", "in all", "for late ranks"}};
  for (const thread_summary& each : whole.threads) {
    rows.push_back({who(each), time_text(each.computing), time_text(each.waiting),
                    time_text(each.late), time_text(each.waited_for)});
    std::vector<cause_summary> shown = each.causes;
    for (; shown.size() > causes_in_text + 1; shown.pop_back()) {
      cause_summary& rest = shown[shown.size() - 2];
      rest = {"(other causes)", -1, rest.waits + shown.back().waits, rest.time + shown.back().time,
              rest.late + shown.back().late};
    }
    std::string label = who(each);
    for (const cause_summary& cause : shown) {
      causes.push_back({std::exchange(label, {}),
                        one_line(cause_in_words(cause.operation, cause.peer)),
                        std::to_string(cause.waits), time_text(cause.time), time_text(cause.late)});
    }
  }
  fmt::print("\n{}", detail::as_table(rows));
  if (causes.size() > 1) fmt::print("\n{}", detail::as_table(causes));
}

void print_path(const program_summary& whole) {
  std::vector<std::pair<std::int64_t, std::string>> parts;
  for (const thread_summary& each : whole.threads) {
    if (each.on_the_path > 0) parts.emplace_back(each.on_the_path, who(each) + " computes");
  }
  for (const auto& [operation, time] : whole.path_waiting)
    parts.emplace_back(time, one_line(operation));
  std::ranges::sort(parts, std::greater{});
  parts.resize(std::min(parts.size(), steps_in_text));
  std::vector<detail::row> rows{{"the critical path", "time", "share"}};
  for (const auto& [time, what] : parts) {
    const double share = static_cast<double>(time) / static_cast<double>(whole.life.length());
    rows.push_back({what, time_text(time), fmt::format("{:.1f} %", 100 * share)});
  }
  std::vector<detail::row> steps{
      {"in the trace at", "for", fmt::format("the longest of its {} steps", whole.path_length)}};
  const auto longest = std::ranges::max_element(whole.longest_steps, {}, &period::length);
  for (const path_step& each : whole.longest_steps) {
    if (each.length() * 100 < longest->length()) continue;
    steps.push_back(
        {time_text(each.begin), time_text(each.length()),
         one_line(fmt::format("{} {}{}{}", who(whole.threads[each.thread]),
                              each.operation.empty() ? "computes" : "waits for " + each.operation,
                              each.inside.empty() ? "" : ", in ", each.inside))});
  }
  if (!parts.empty()) fmt::print("\n{}\n{}", detail::as_table(rows), detail::as_table(steps));
}

void print_text(const program_summary& whole) {
  const auto ranks =
      std::ranges::count_if(whole.threads, [](const auto& each) { return each.label.empty(); });
  fmt::print("{} rank{} ran for {}{}.\n", ranks, ranks == 1 ? "" : "s",
             time_text(whole.life.length()),
             whole.is_cut ? " until a buffer was full; raise trace.buffer to see the rest" : "");
  if (!whole.unended.empty()) {
    fmt::print("The job did not end in good order: {} never reached the end of the runtime.\n",
               detail::name_ranks(whole.unended));
  }
  const thread_summary& worst =
      *std::ranges::max_element(whole.threads, {}, &thread_summary::others_lost);
  if (worst.others_lost > 0) {
    fmt::print("The others waited most for {}: for {}, and together they lost {}.\n", who(worst),
               time_text(worst.waited_for), time_text(worst.others_lost));
  }
  print_threads(whole);
  print_path(whole);
}

json json_of(const program_summary& whole, int program) {
  const auto unless_empty = [](const std::string& text) {
    return text.empty() ? json() : json(text);
  };
  json threads = json::array();
  for (const thread_summary& each : whole.threads) {
    json causes = json::array();
    for (const auto& [operation, peer, waits, time, late] : each.causes) {
      causes.push_back({{"operation", operation},
                        {"peer", peer >= 0 ? json(peer) : json()},
                        {"waits", waits},
                        {"time_ns", time},
                        {"late_ns", late}});
    }
    threads.push_back({{"rank", each.rank},
                       {"thread", unless_empty(each.label)},
                       {"computing_ns", each.computing},
                       {"waiting_ns", each.waiting},
                       {"late_ns", each.late},
                       {"waited_for_ns", each.waited_for},
                       {"others_lost_ns", each.others_lost},
                       {"on_critical_path_ns", each.on_the_path},
                       {"causes", std::move(causes)}});
  }
  json steps = json::array();
  for (const path_step& each : whole.longest_steps) {
    steps.push_back({{"begin_ns", each.begin},
                     {"time_ns", each.length()},
                     {"rank", whole.threads[each.thread].rank},
                     {"thread", unless_empty(whole.threads[each.thread].label)},
                     {"waits_for", unless_empty(each.operation)},
                     {"inside", unless_empty(each.inside)}});
  }
  return {{"program", program},
          {"time_ns", whole.life.length()},
          {"is_cut", whole.is_cut},
          {"unended_ranks", whole.unended},
          {"threads", std::move(threads)},
          {"critical_path",
           {{"waiting_ns", whole.path_waiting},
            {"steps", whole.path_length},
            {"longest_steps", std::move(steps)}}}};
}

history history_in(const trace_request& request) {
  if (std::filesystem::is_directory(request.folder)) {
    std::stringstream merged;
    write_trace(merged, survey(choose_parts(request.folder, request.job), false));
    return read_history(merged, request.folder);
  }
  std::ifstream file(request.folder);
  if (!file) {
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("cannot read '{}'", request.folder));
  }
  if (request.job != trace_request::only_job)
    throw std::runtime_error(
        "--job chooses among the parts in a folder, and this is a merged trace");
  return read_history(file, request.folder);
}

}  // namespace
}  // namespace tracing

int summarize_trace(const trace_request& request) {
  constexpr std::size_t steps_in_json = 1000;
  tracing::history all = tracing::history_in(request);
  if (all.programs.empty())
    throw std::runtime_error(fmt::format("no rank in '{}' has joined its job", request.folder));
  tracing::json programs = tracing::json::array();
  for (auto& [number, program] : all.programs) {
    const tracing::program_summary whole = tracing::summarize(
        program, all.names, request.as_json ? steps_in_json : tracing::steps_in_text);
    if (request.as_json) {
      programs.push_back(tracing::json_of(whole, number));
      continue;
    }
    if (all.programs.size() > 1) fmt::print("{}Program {}: ", number > 1 ? "\n" : "", number);
    tracing::print_text(whole);
  }
  if (request.as_json) {
    fmt::print("{}\n",
               tracing::json{{"format_version", 1}, {"programs", std::move(programs)}}.dump());
  }
  return 0;
}

}  // namespace parley::tool
