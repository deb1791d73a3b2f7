#include "sweep/trial.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>

#include "config/parameter_names.hpp"
#include "report/bench_result.hpp"
#include "sweep/transcript.hpp"

namespace parley::tool::sweeps {
namespace {

constexpr std::size_t kept_output = 2000;

/// Variables reach the ranks under any launcher. The first two have each job tell its verdict.
bench::command environment_of(const point& cell) {
  named_values all{{"PARLEY_EXPLAIN", "true"}, {"PARLEY_LOG_FORMAT", "json"}};
  for (const auto& [name, value] : cell.environment) all[name] = value;
  for (const auto& [name, value] : cell.parameters) all[detail::variable_for(name)] = value;
  bench::command variables;
  for (const auto& [name, value] : all) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

json figures_of(const std::vector<bench::series>& measured, const point& cell) {
  const bool is_sized = has_size(cell.benchmark, cell.program.empty());
  json all = json::array();
  for (const bench::quantity& each : bench::evaluate({}, measured, {}).quantities) {
    for (const auto& [exchange_ns, figures] : each.groups) {
      if (figures.count == 0) continue;
      all.push_back({{"name", each.name},
                     {"unit", each.unit},
                     {"bytes", !is_sized         ? 0
                               : each.bytes != 0 ? each.bytes
                                                 : cell.size.value_or(0)},
                     {"exchange_ns", exchange_ns ? json(*exchange_ns) : json()},
                     {"samples", figures.count},
                     {"median", figures.median},
                     {"lower_quartile", figures.lower_quartile},
                     {"upper_quartile", figures.upper_quartile},
                     {"minimum", figures.minimum},
                     {"maximum", figures.maximum}});
    }
  }
  return all;
}

/// A launcher reports its rank's death by a signal as a shell does.
int exit_status_of(int waited) {
  return WIFEXITED(waited) ? WEXITSTATUS(waited) : status_after(WTERMSIG(waited));
}

json outcome_of(const point& cell, std::optional<int> status, const std::string& output,
                bench::seconds took) {
  transcript said = read_transcript(output);
  if (!cell.program.empty() && said.measured.empty())
    said.measured.push_back({"wall time", "s", 0, {{.value = took.count()}}});
  const bool is_fine = status == 0 && !said.has_bad_result;
  const bool has_crashed = status > status_after(0) && status < status_after(NSIG);
  said.rest.erase(0, said.rest.size() - std::min(said.rest.size(), kept_output));
  return {{"status", is_fine       ? "ok"
                     : !status     ? "timed_out"
                     : has_crashed ? "crashed"
                                   : "failed"},
          {"exit_status", status ? json(*status) : json()},
          {"wall_seconds", took.count()},
          {"output", is_fine ? "" : said.rest},
          {"figures", is_fine ? figures_of(said.measured, cell) : json::array()},
          {"verdict", said.verdict}};
}

}  // namespace

std::optional<json> run_trial(const point& cell, const std::string& parley, signal_queue& signals,
                              int& stop_signal) {
  const bench::stopwatch watch;
  std::optional<bench::child> job;
  try {
    job.emplace(cell.words(parley), environment_of(cell));
  } catch (const std::system_error& cause) {
    return outcome_of(cell, 127, cause.what(), {});
  }
  for (bench::seconds left = cell.timeout; left.count() > 0;
       left = cell.timeout - watch.elapsed()) {
    if (job->ends_within(left, signals.descriptor())) {
      const bench::seconds took = watch.elapsed();
      const int status = exit_status_of(job->reap());
      return outcome_of(cell, status, job->output(), took);
    }
    while (const auto signal = signals.next()) {
      if (*signal == SIGTSTP) std::raise(SIGSTOP);
      if (asks_to_stop(*signal)) stop_signal = *signal;
    }
    if (stop_signal != 0) return std::nullopt;
  }
  return outcome_of(cell, std::nullopt, job->output(), watch.elapsed());
}

}  // namespace parley::tool::sweeps
