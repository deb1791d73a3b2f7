// `parley sweep`: runs what is missing of a plan, one run at a time.
#include <fmt/chrono.h>

#include <filesystem>

#include "base/outputs.hpp"
#include "base/spelling.hpp"
#include "commands.hpp"
#include "config/runtime_parameters.hpp"
#include "harness/machine.hpp"
#include "report/text.hpp"
#include "sweep/load_meter.hpp"
#include "sweep/run_counters.hpp"
#include "sweep/run_outputs.hpp"
#include "sweep/software.hpp"
#include "sweep/temporary_folder.hpp"
#include "sweep/trial.hpp"

namespace parley::tool {
namespace sweeps {
namespace {

/// On one line, with nothing that a terminal would obey.
std::string in_words(const point& cell) {
  std::string text = fmt::format("{}{}{}, {} ranks", cell.label, cell.benchmark.empty() ? "" : " ",
                                 cell.benchmark, cell.ranks);
  if (cell.size) text += ", " + bench::size_text(*cell.size);
  if (cell.threads) text += fmt::format(", {} threads", *cell.threads);
  for (const named_values* values : {&cell.axes, &cell.parameters, &cell.environment}) {
    for (const auto& [name, value] : *values) text += fmt::format(", {}={}", name, value);
  }
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text;
}

/// Another process asks the libraries: loading them has side effects.
json gather_facts(const std::string& parley) {
  const std::string said = bench::child({parley, "info", "--json"}).finish(bench::seconds{60});
  const json info = json::parse(said.substr(said.find("{\n")), nullptr, false);
  json facts{{"started", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
             {"machine", bench::describe_machine()},
             {"parley", PARLEY_VERSION},
             {"libraries", json::object()}};
  if (!info.is_object()) return facts;
  for (const auto& [name, entry] : info.at("libraries").items())
    facts["libraries"][name] = entry.at("version");
  return facts;
}

std::filesystem::path name_of_output(const sweep_request& request) {
  std::filesystem::path name = request.output;
  if (!name.has_filename()) name /= std::filesystem::path(request.file).stem();
  if (name.extension() == ".json" || name.extension() == ".csv") name.replace_extension();
  return name;
}

/// Of the hidden folders of one sweep, which its lock guards.
std::string folder_prefix(const std::filesystem::path& results) {
  return fmt::format(".parley-{}-", hash_of(results.filename().string()));
}

/// Runs of two versions would be taken for repeats of one.
void require_same_software(const plan& planned, const store& results) {
  software_inventory software;
  std::map<std::size_t, json> used;
  for (const json& run : results.runs()) {
    const std::size_t number = run.at("point");
    const point& cell = planned.points.at(number);
    if (!used.contains(number)) used[number] = software.used_by(cell, component_path_of(cell));
    const std::string file = changed_file(run, used[number]);
    if (file.empty()) continue;
    throw detail::failure(
        {"sweep.other_software", fmt::format("'{}' has changed since this sweep began", file),
         "Put the earlier version back, choose another --output, or begin again with --restart."});
  }
}

/// Runs a point, and adds the host's load and the job's counters to the outcome.
template <class Trial>
std::optional<json> observe(const point& cell, const std::string& counters_folder, Trial trial) {
  const load_meter load;
  std::optional<json> outcome = trial(cell);
  if (!outcome) return outcome;
  (*outcome)["load"] = load.read();
  // A job that fails writes no counters, and any that are there belong to an earlier attempt.
  (*outcome)["counters"] = outcome->at("exit_status") == 0 ? counters_in(counters_folder) : json();
  return outcome;
}

/// For a run that asks for no counters. They go beside the results, where other hosts are likelier
/// to reach than in TMPDIR. A run that fails because of that folder is made again without it.
template <class Trial>
std::optional<json> observe_beside(const std::filesystem::path& results, const point& cell,
                                   Trial trial) {
  const temporary_folder folder(results.parent_path(), folder_prefix(results));
  point counted = cell;
  const std::string_view parameter = detail::runtime_parameters::counters_folder.name;
  counted.parameters.emplace(parameter, folder.path());
  std::optional<json> outcome = observe(counted, folder.path(), trial);
  const bool is_to_blame = outcome && outcome->at("output").template get<std::string>().find(
                                          folder.path().filename().string()) != std::string::npos;
  return is_to_blame ? observe(cell, "", trial) : outcome;
}

/// Returns the signal that stopped it, or 0.
int run_missing(const plan& planned, const std::filesystem::path& name, store& results) {
  const std::string parley = std::filesystem::read_symlink("/proc/self/exe");
  const std::vector<planned_run> runs = planned.runs();
  results.begin(gather_facts(parley));
  signal_queue signals;
  bench::progress_line progress(STDERR_FILENO);
  int stop_signal = 0;
  const auto trial = [&](const point& cell) {
    return run_trial(cell, parley, signals, stop_signal);
  };
  software_inventory software;
  for (const planned_run& next : runs) {
    if (results.has(next)) continue;
    const point& cell = planned.points[next.point];
    const std::size_t done = results.runs().size();
    progress.show(fmt::format("{}/{} {}", done + 1, runs.size(), in_words(cell)),
                  static_cast<double>(done) / static_cast<double>(runs.size()));
    point separated = cell;
    named_values places = separate_outputs(
        separated, fmt::format("{}-{}-{}", name.filename().string(), next.point, next.repeat));
    const json used = software.used_by(cell, component_path_of(cell));
    const std::optional<json> outcome = places.contains("counters_folder")
                                            ? observe(separated, places["counters_folder"], trial)
                                            : observe_beside(name, separated, trial);
    if (!outcome) break;
    json run{{"point", next.point}, {"repeat", next.repeat}};
    run.update(json_of(cell));
    run.update(*outcome);
    run.update(used);
    if (run.at("exit_status") != 0) places.erase("counters_folder");
    for (const auto& [field, place] : places) run[field] = place;
    results.add(std::move(run));
  }
  results.publish();
  return stop_signal;
}

}  // namespace
}  // namespace sweeps

int sweep(const sweep_request& request) {
  using namespace sweeps;
  const plan planned = read_plan(request.file);
  for (const std::string& each : planned.warnings)
    fmt::print(stderr, "parley: warning: {}\n", each);
  const std::vector<planned_run> runs = planned.runs();
  if (request.list) {
    for (const planned_run& each : runs) fmt::print("{}\n", in_words(planned.points[each.point]));
    return 0;
  }
  const std::filesystem::path name = name_of_output(request);
  std::optional<detail::output_lock> lock(name.parent_path() /
                                          fmt::format(".{}.parley-lock", name.filename().string()));
  if (lock->is_held_by_another()) {
    throw detail::failure({"sweep.running",
                           fmt::format("another sweep is writing {}.json", name.string()),
                           "Wait for it to end, or choose another --output."});
  }
  temporary_folder::remove_abandoned(name.parent_path(), folder_prefix(name));
  store results(name, planned, request.restart);
  if (results.runs().size() < runs.size()) require_same_software(planned, results);
  if (!results.runs().empty())
    fmt::print(stderr, "parley: {} of {} runs are done already\n", results.runs().size(),
               runs.size());
  if (const int signal = run_missing(planned, name, results)) {
    fmt::print(
        stderr,
        "parley: stopped after {} of {} runs; the same command, without --restart, resumes\n",
        results.runs().size(), runs.size());
    lock.reset();
    std::raise(signal);
    return status_after(signal);
  }
  for (const std::string& each : files_changed_during(results.runs()))
    fmt::print(stderr, "parley: warning: '{}' changed during the sweep\n", each);
  std::size_t failures = 0;
  for (const json& each : results.runs()) {
    if (each.at("status") == "ok") continue;
    if (++failures > 10) continue;
    fmt::print(stderr, "parley: warning: {}: {}\n", in_words(planned.points.at(each.at("point"))),
               each.at("status").get<std::string>());
  }
  fmt::print("{} runs, {} of them without a result: {} and {}\n", runs.size(), failures,
             results.json_path, results.csv_path);
  return failures == 0 ? 0 : 3;
}

}  // namespace parley::tool
