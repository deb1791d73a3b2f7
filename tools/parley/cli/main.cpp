// The command line of `parley`: it fills in a request, and calls the subcommand.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cli/command_line.hpp"
#include "cli/options.hpp"
#include "cli/run_options.hpp"
#include "commands.hpp"
#include "report/text.hpp"

namespace parley::tool {
namespace {

const detail::parameter<std::int64_t> threads_option{
    .name = "--threads",
    .help = "How many threads of each rank communicate",
    .minimum = 1,
    .maximum = 64};

const detail::parameter<std::int64_t> job_option{
    .name = "--job",
    .help = "Which job to merge, if the folder has several: 1 for the first",
    .minimum = 1,
    .maximum = 1'000'000};

const detail::parameter<detail::duration> seconds_option{
    .name = "--seconds",
    .help = "How long to take samples of each size",
    .minimum = std::chrono::milliseconds{1},
    .maximum = std::chrono::hours{1}};

const detail::parameter<detail::duration> pair_timeout_option{
    .name = "--timeout",
    .help = "How long a pair of hosts may take before its link counts as broken",
    .minimum = std::chrono::milliseconds{100},
    .maximum = std::chrono::minutes{10}};

void add_json(CLI::App& command, bool& json) { command.add_flag("--json", json, "Print JSON"); }

void add_as_rank(CLI::App& command, bool& as_rank) {
  command.add_flag("--as-rank", as_rank)->group("");
}

CLI::App& add_exec(CLI::App& app, exec_request& request) {
  CLI::App& command =
      *app.add_subcommand("exec", "Run a program with Parley in the place of its MPI");
  command.footer("It is one rank, under any launcher: srun parley exec nwchem input.nw");
  add_settings(command, request.settings);
  return command;
}

CLI::App& add_explain(CLI::App& app, explain_request& request) {
  CLI::App& command = *app.add_subcommand("explain", "Show what a job would select, and why");
  add_count(command, ranks_option, request.ranks);
  add_settings(command, request.settings);
  add_json(command, request.json);
  add_as_rank(command, request.as_rank);
  return command;
}

CLI::App& add_check(CLI::App& app, check_request& request) {
  CLI::App& command = *app.add_subcommand("check", "Test and time the links between a job's hosts");
  command.footer("Run it as the job's program: srun -N 4 parley check");
  add_seconds(command, pair_timeout_option, request.patience);
  add_settings(command, request.settings);
  return command;
}

CLI::App& add_info(CLI::App& app, info_request& request) {
  CLI::App& command = *app.add_subcommand("info", "List components, libraries and parameters");
  command.add_option("NAME", request.pattern,
                     "Show only the parameters that have this in their names, with their help");
  add_settings(command, request.settings);
  add_json(command, request.json);
  return command;
}

CLI::App& add_bench(CLI::App& app, bench_request& request) {
  CLI::App& command = *app.add_subcommand("bench", "Measure Parley on this machine");
  command.footer("It starts its ranks, unless a launcher has: mpirun -n 2 parley bench latency");
  command.add_option("NAME", request.name, "What to measure")
      ->required()
      ->transform(CLI::IsMember(benchmark_names(), CLI::ignore_case));
  command.add_option("--size", request.size, "Bytes in a message, such as 8 or 64K,1MiB")
      ->type_name("SIZE[,SIZE]...");
  add_count(command, ranks_option, request.ranks);
  add_count(command, threads_option, request.threads);
  add_seconds(command, seconds_option, request.duration);
  add_settings(command, request.settings);
  add_json(command, request.json);
  command.add_option("--terminal", request.terminal)->group("");
  command.add_flag("--series", request.prints_series)->group("");
  return command;
}

CLI::App& add_trace(CLI::App& app, trace_request& request) {
  CLI::App& command = *app.add_subcommand(
      "trace", "Merge the parts that ranks recorded in trace.folder, or summarize a trace");
  command
      .add_option("FOLDER", request.folder,
                  "The folder with the parts; with --summary, also a trace")
      ->required();
  CLI::Option* const file = command.add_option("FILE", request.file, "The trace to write");
  CLI::Option* const summary =
      command.add_flag("--summary", request.wants_summary,
                       "Print each rank's time in computing and waiting, and the critical path");
  command.add_flag("--json", request.as_json, "Print the summary as JSON")->needs(summary);
  command.callback([file, summary] {
    if (file->empty() && summary->empty()) throw CLI::RequiredError("FILE");
  });
  add_count(command, job_option, request.job);
  return command;
}

CLI::App& add_sweep(CLI::App& app, sweep_request& request) {
  CLI::App& command = *app.add_subcommand("sweep", "Run a grid of experiments, or resume one");
  command.add_option("FILE", request.file, "The experiments, in TOML")->required();
  command
      .add_option("-o,--output", request.output,
                  "Write NAME.json and NAME.csv; by default, FILE's name in this folder")
      ->type_name("NAME");
  command.add_flag("--restart", request.restart, "Run all again, and replace earlier results");
  command.add_flag("--list", request.list,
                   "Check the file and print its runs, without running any");
  return command;
}

CLI::App& add_report(CLI::App& app, report_request& request) {
  CLI::App& command = *app.add_subcommand("report", "Plot the results of sweeps on one web page");
  command.add_option("RESULTS", request.results, "The JSON files that `parley sweep` wrote")
      ->required();
  command
      .add_option("-o,--output", request.page,
                  "The page to write; by default, beside the first results")
      ->type_name("FILE");
  command.add_option("--svg", request.svg_folder, "Also write each plot as an SVG file there")
      ->type_name("FOLDER");
  CLI::Option* const x =
      command.add_option("--x", request.x, "The axis to plot against")->type_name("AXIS");
  CLI::Option* const series =
      command
          .add_option("--series", request.series,
                      "The axes that make the series; the others make separate plots")
          ->type_name("AXIS,...")
          ->delimiter(',')
          ->allow_extra_args(false);
  command.add_option("--heat-map", request.heat_map, "Make heat maps over two axes")
      ->type_name("X,Y")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(x, series);
  command
      .add_option("--baseline", request.baseline,
                  "Plot ratios to the runs with that value; may be repeated for other axes")
      ->type_name("AXIS=VALUE")
      ->allow_extra_args(false);
  return command;
}

/// The words of the command line. Links named as MPI's tools stand for a subcommand each.
std::vector<std::string> words_of(std::span<char*> arguments) {
  if (arguments.empty()) return {};
  std::vector<std::string> words(arguments.begin(), arguments.end());
  const std::string name = words.front().substr(words.front().rfind('/') + 1);
  const std::map<std::string, std::vector<std::string>> meanings{
      {"mpicc", {"cc"}},
      {"mpicc_abi", {"cc", "-mpi-abi"}},
      {"mpicc_mpich", {"cc", "-mpich-abi"}},
      {"mpicxx", {"c++"}},
      {"mpicxx_abi", {"c++", "-mpi-abi"}},
      {"mpicxx_mpich", {"c++", "-mpich-abi"}},
      {"mpifort", {"fortran"}},
      {"mpif90", {"fortran"}},
      {"mpif77", {"fortran"}},
      {"mpiexec", {"run"}},
      {"mpirun", {"run"}}};
  words.erase(words.begin());
  const auto meant = meanings.find(name);
  if (meant != meanings.end())
    words.insert(words.begin(), meant->second.begin(), meant->second.end());
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  return words;
}

int dispatch(std::vector<std::string> words) {
  const std::string first = words.empty() ? "" : words.front();
  const std::map<std::string, language> compilers{
      {"cc", language::c}, {"c++", language::cxx}, {"fortran", language::fortran}};
  if (first == "agent") return serve_as_agent(words.size() > 1 ? words[1] : "");
  if (compilers.contains(first))
    return compile(compilers.at(first), {words.begin() + 1, words.end()});

  CLI::App app{"Runs, explains and measures jobs of the Parley communication runtime.", "parley"};
  app.set_version_flag("--version", "parley " PARLEY_VERSION);
  app.require_subcommand(0, 1);

  run_request to_run;
  exec_request to_become;
  explain_request to_explain;
  check_request to_check;
  info_request to_list;
  bench_request to_measure;
  trace_request to_merge;
  sweep_request to_sweep;
  report_request to_plot;
  const CLI::App& running = add_run(app, to_run);
  const CLI::App& becoming = add_exec(app, to_become);
  const CLI::App& explaining = add_explain(app, to_explain);
  const CLI::App& checking = add_check(app, to_check);
  const CLI::App& listing = add_info(app, to_list);
  const CLI::App& measuring = add_bench(app, to_measure);
  const CLI::App& merging = add_trace(app, to_merge);
  const CLI::App& sweeping = add_sweep(app, to_sweep);
  const CLI::App& plotting = add_report(app, to_plot);
  app.add_subcommand("cc", "Compile and link an MPI program in C; -show prints the command");
  app.add_subcommand("c++", "The same for C++");
  app.add_subcommand("fortran", "The same for Fortran");

  try {
    const std::vector<std::vector<std::string>> programs = prepare_words(app, words);
    std::reverse(words.begin(), words.end());  // CLI11 takes them from the back.
    app.parse(words);
    if ((running || becoming) && (programs.empty() || programs.front().empty()))
      throw CLI::RequiredError("a program to run");
    if (running) complete_run(to_run, programs);
    if (becoming) to_become.program = programs.front();
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  } catch (const CLI::ParseError& error) {
    const std::string command =
        app.get_subcommands([&](const CLI::App* each) { return each->check_name(first); }).empty()
            ? "parley"
            : "parley " + first;
    fmt::print(stderr, "parley: error: {}\n  See `{} --help`.\n", error.what(), command);
    return usage_status;
  }

  to_explain.has_ranks = explaining.count("-n") > 0;
  to_measure.has_ranks = measuring.count("-n") > 0;
  if (running) return run(to_run);
  if (becoming) return exec(to_become);
  if (explaining) return explain(to_explain);
  if (checking) return check(to_check);
  if (listing) return info(to_list);
  if (measuring) return bench(to_measure);
  if (merging) {
    if (!to_merge.wants_summary || !to_merge.file.empty()) merge_trace(to_merge);
    return to_merge.wants_summary ? summarize_trace(to_merge) : 0;
  }
  if (sweeping) return sweep(to_sweep);
  if (plotting) return report(to_plot);
  fmt::print(stderr, "{}", app.help());
  return usage_status;
}

}  // namespace
}  // namespace parley::tool

int main(int count, char** arguments) {
  try {
    const int status =
        parley::tool::dispatch(parley::tool::words_of({arguments, arguments + count}));
    parley::bench::finish_standard_output();
    return status;
  } catch (const parley::detail::failure& error) {
    const auto& [code, reason, remedy] = error.cause;
    std::fprintf(stderr, "parley: error: %s [%s]\n", reason.c_str(), code.c_str());
    if (!remedy.empty()) std::fprintf(stderr, "  %s\n", remedy.c_str());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "parley: error: %s\n", error.what());
  }
  return 1;
}
