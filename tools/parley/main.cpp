// The command line of `parley`: it fills in a request, and calls the subcommand.
#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "command_line.hpp"
#include "commands.hpp"
#include "config/parameter_text.hpp"
#include "report/text.hpp"

namespace parley::tool {
namespace {

// Numbers in options are read as those of parameters are.
const detail::parameter<std::int64_t> ranks_option{
    .name = "-n,--np", .help = "How many ranks to start", .minimum = 1, .maximum = 65536};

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

const detail::parameter<detail::duration> grace_option{
    .name = "--grace",
    .help = "How long ranks may take to end after SIGTERM or SIGINT",
    .minimum = detail::duration::zero(),
    .maximum = std::chrono::hours{24}};

const detail::parameter<detail::duration> timeout_option{
    .name = "--timeout",
    .help = "After this long, have each rank say what it waits for, and end the job; 0 for never",
    .minimum = detail::duration::zero(),
    .maximum = std::chrono::years{1}};

const detail::parameter<detail::duration> seconds_option{
    .name = "--seconds",
    .help = "How long to take samples of each size",
    .minimum = std::chrono::milliseconds{1},
    .maximum = std::chrono::hours{1}};

/// Reads `text`, in the unit `implied` if it ends with a digit.
template <class T>
T read_option(const detail::parameter<T>& option, const std::string& text,
              const std::string& implied = "") {
  try {
    const bool is_bare = !text.empty() && text.back() >= '0' && text.back() <= '9';
    return std::get<T>(detail::parse_value(&option, is_bare ? text + implied : text));
  } catch (const detail::failure& error) {
    const auto& [code, reason, remedy] = error.cause;
    throw CLI::ValidationError(fmt::format("{} cannot be '{}': {}{}{}",
                                           option.name.substr(0, option.name.find(',')), text,
                                           reason, remedy.empty() ? "" : "\n  ", remedy));
  }
}

void add_seconds(CLI::App& command, const detail::parameter<detail::duration>& option,
                 std::chrono::duration<double>& seconds) {
  const auto set = [&](const std::string& text) { seconds = read_option(option, text, "s"); };
  command.add_option_function<std::string>(std::string(option.name), set, std::string(option.help))
      ->type_name("SECONDS")
      ->default_str(fmt::format("{}", seconds.count()));
}

void add_settings(CLI::App& command, detail::settings_sources& given) {
  const auto set = [&given](const std::string& text) {
    given.command_line.push_back(detail::from_set_option(text));
  };
  const auto mca = [&given](const CLI::results_t& words) {
    given.command_line.push_back(detail::from_mca_option(words.at(0), words.at(1)));
    return true;
  };
  // Both act as they are parsed, so that the later of two assignments wins.
  command
      .add_option_function<std::string>("--set", set, "Set a parameter; `parley info` lists all")
      ->type_name("NAME=VALUE")
      ->trigger_on_parse();
  command.add_option("--mca", mca, "The same, as Open MPI spells it")
      ->type_name("NAME VALUE")
      ->type_size(2)
      ->trigger_on_parse();
  command.add_option("--config", given.file, "Read parameters from a TOML file")->type_name("FILE");
}

void add_count(CLI::App& command, const detail::parameter<std::int64_t>& option, int& count) {
  const auto set = [&](const std::string& text) {
    count = static_cast<int>(read_option(option, text));
  };
  command.add_option_function<std::string>(std::string(option.name), set, std::string(option.help))
      ->type_name("N")
      ->default_str(count > 0 ? std::to_string(count) : "");
}

/// What follows a colon: `-n N PROGRAM [ARGUMENT]...`.
experimental::program read_further_program(const std::vector<std::string>& words) {
  if (words.size() < 3 || (words[0] != "-n" && words[0] != "-np" && words[0] != "--np") ||
      words[2].starts_with('-')) {
    throw CLI::ValidationError(
        "after ':' must come -n, a count and a program; all other options stand first\n"
        "  If the colon is an argument of the program, put -- before the program.");
  }
  return {{words.begin() + 2, words.end()}, static_cast<int>(read_option(ranks_option, words[1]))};
}

void add_json(CLI::App& command, bool& json) { command.add_flag("--json", json, "Print JSON"); }

void add_as_rank(CLI::App& command, bool& as_rank) {
  command.add_flag("--as-rank", as_rank)->group("");
}

CLI::App& add_run(CLI::App& app, run_request& request) {
  CLI::App& command = *app.add_subcommand("run", "Start the ranks of a job on this host");
  command.footer("After the options come the program and its arguments: parley run -n 4 ./ring");
  add_count(command, ranks_option, request.ranks);
  add_settings(command, request.settings);
  command
      .add_option_function<std::string>(
          "--bind", [&request](const std::string& how) { request.bind = how == "cores"; },
          "Give each rank an equal share of the cores, or do not bind")
      ->transform(CLI::IsMember({"cores", "none"}, CLI::ignore_case).description(""))
      ->type_name("cores|none");
  command.add_flag("--tag-output", request.tag_output, "Begin each line of output with its rank");
  command.add_flag("--keep-going", request.keep_going, "Let the others go on when a rank is lost");
  // Scripts give these to Open MPI, which needs permission for what Parley always allows.
  command.add_flag("--oversubscribe,--allow-run-as-root")->group("");
  add_seconds(command, grace_option, request.grace);
  add_seconds(command, timeout_option, request.timeout);
  command.add_option("--trace", request.trace, "Write a trace of the job, which Perfetto opens")
      ->type_name("FILE");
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

CLI::App& add_info(CLI::App& app, info_request& request) {
  CLI::App& command = *app.add_subcommand("info", "List components, libraries and parameters");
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
  CLI::App& command =
      *app.add_subcommand("trace", "Merge the parts that ranks recorded in trace.folder");
  command.add_option("FOLDER", request.folder, "The folder with the parts")->required();
  command.add_option("FILE", request.file, "The trace to write")->required();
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
  return command;
}

/// The words of the command line. Links named as MPI's tools stand for a subcommand each.
std::vector<std::string> words_of(std::span<char*> arguments) {
  if (arguments.empty()) return {};
  std::vector<std::string> words(arguments.begin(), arguments.end());
  const std::string name = words.front().substr(words.front().rfind('/') + 1);
  const bool is_compiler =
      name == "mpicc" || name == "mpicxx" || name == "mpicc_abi" || name == "mpicxx_abi";
  words.front() = !is_compiler ? "run" : name.starts_with("mpicc") ? "cc" : "c++";
  if (is_compiler && name.ends_with("_abi")) words.insert(words.begin() + 1, "-mpi-abi");
  const bool is_link = is_compiler || name == "mpiexec" || name == "mpirun";
  if (!is_link || (words.front() == "run" && words.size() == 2 && words.back() == "--version"))
    words.erase(words.begin());
  return words;
}

int dispatch(std::vector<std::string> words) {
  const std::string first = words.empty() ? "" : words.front();
  if (first == "cc" || first == "c++") {
    return compile(first == "cc" ? language::c : language::cxx, {words.begin() + 1, words.end()});
  }

  CLI::App app{"Runs, explains and measures jobs of the Parley communication runtime.", "parley"};
  app.set_version_flag("--version", "parley " PARLEY_VERSION);
  app.require_subcommand(0, 1);

  run_request to_run;
  explain_request to_explain;
  info_request to_list;
  bench_request to_measure;
  trace_request to_merge;
  sweep_request to_sweep;
  report_request to_plot;
  const CLI::App& running = add_run(app, to_run);
  const CLI::App& explaining = add_explain(app, to_explain);
  const CLI::App& listing = add_info(app, to_list);
  const CLI::App& measuring = add_bench(app, to_measure);
  const CLI::App& merging = add_trace(app, to_merge);
  const CLI::App& sweeping = add_sweep(app, to_sweep);
  const CLI::App& plotting = add_report(app, to_plot);
  app.add_subcommand("cc", "Compile and link an MPI program in C; -show prints the command");
  app.add_subcommand("c++", "The same for C++");

  try {
    const std::vector<std::vector<std::string>> programs = prepare_words(app, words);
    for (const std::vector<std::string>& each : programs) {
      &each == programs.data() ? void(to_run.program = each)
                               : to_run.further.push_back(read_further_program(each));
    }
    std::reverse(words.begin(), words.end());  // CLI11 takes them from the back.
    app.parse(words);
    if (running && to_run.program.empty()) throw CLI::RequiredError("a program to run");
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
  if (explaining) return explain(to_explain);
  if (listing) return info(to_list);
  if (measuring) return bench(to_measure);
  if (merging) return merge_trace(to_merge);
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
