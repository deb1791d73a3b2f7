#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "config/settings_sources.hpp"
#include "hosts/placement.hpp"
#include "run/binding.hpp"

/// The subcommands of `parley`. Each returns the exit status. What one throws is printed as the
/// command's one error, and the status is 1.
namespace parley::tool {

/// For a command line that is refused.
inline constexpr int usage_status = 2;

/// One of a job's programs.
struct program_request {
  std::vector<std::string> command;
  int ranks = 0;  ///< Zero for one on each slot of its hosts.
  std::string folder = {};
  std::vector<std::string> variables = {};  ///< `NAME=VALUE`, for it alone.
  std::vector<host_slots> hosts = {};       ///< If empty, it shares those of the first program.
};

struct run_request {
  std::vector<program_request> programs;
  detail::settings_sources settings;
  dealing_rule dealing = {};
  binding_rule binding = {};
  bool uses_allocation = true;  ///< Slurm's, if no hosts are given.
  std::string via = {};  ///< The launcher that reaches other hosts; empty for the first found.
  bool reports_bindings = false;
  bool tag_output = false;                 ///< Begin each line with its rank.
  std::chrono::duration<double> grace{5};  ///< From a forwarded request to stop until SIGKILL.
  bool keep_going = false;
  std::chrono::duration<double> timeout{0};  ///< Zero for none.
  std::string trace = {};                    ///< The file for it, if any.
  bool replaces_mpi = false;
  int debugged = -1;  ///< The rank that runs under gdb, if any.
};

struct exec_request {
  std::vector<std::string> program;  ///< With its arguments.
  detail::settings_sources settings;
};

struct explain_request {
  int ranks = 2;
  detail::settings_sources settings;
  bool json = false;
  bool as_rank = false;    ///< The hidden flag `--as-rank`: be a rank instead of starting them.
  bool has_ranks = false;  ///< `ranks` was asked for, and is not only the default.
};

struct check_request {
  detail::settings_sources settings;
  std::chrono::duration<double> patience{5};  ///< For each pair of hosts.
};

struct info_request {
  std::string pattern;  ///< If not empty, only the parameters that have it in their names.
  detail::settings_sources settings;
  bool json = false;
};

struct bench_request {
  std::string name;
  int ranks = 2;
  std::optional<std::string> size;  ///< Of the messages, as the user wrote them.
  std::chrono::duration<double> duration{2};
  detail::settings_sources settings;
  bool json = false;
  std::string terminal;  ///< The hidden option `--terminal`: where rank 0 shows its progress.
  int threads = 1;
  bool prints_series = false;  ///< The hidden flag `--series`, for `parley sweep`.
  bool has_ranks = false;      ///< `ranks` was asked for, and is not only the default.
};

struct trace_request {
  static constexpr int only_job = 0;
  static constexpr int all_jobs = -1;  ///< The programs of one `parley run`.

  std::string folder;  ///< For a summary, it may be a merged trace.
  std::string file;
  int job = only_job;  ///< Or its number, from 1 in the order of their starts.
  bool wants_summary = false;
  bool as_json = false;
};

struct sweep_request {
  std::string file;
  std::string output;  ///< The results' path without `.json` or `.csv`; empty for the file's name.
  bool restart = false;
  bool list = false;
};

struct report_request {
  std::vector<std::string> results;
  std::string page;        ///< Empty for the name of the first results.
  std::string svg_folder;  ///< Empty for no files.
  std::string x;           ///< This and the next two name axes.
  std::vector<std::string> series;
  std::vector<std::string> heat_map;
  std::vector<std::string> baseline;  ///< Each `AXIS=VALUE`, or a value alone.
};

std::vector<std::string> benchmark_names();
bool takes_threads(const std::string& benchmark);

/// Throws `std::invalid_argument` unless it runs on that many.
void check_benchmark_ranks(const std::string& benchmark, int ranks);

enum class language { c, cxx, fortran };

int compile(language source, std::vector<std::string> arguments);
int run(const run_request& request);

/// The hidden command that `run` starts on each other host. `host` is empty under Slurm.
int serve_as_agent(const std::string& host);
int exec(exec_request request);
int explain(const explain_request& request);
int check(const check_request& request);
int info(const info_request& request);
int bench(const bench_request& request);

/// Throws unless `merge_trace` could write there now.
void check_trace_file(const std::string& file);
int merge_trace(const trace_request& request);
int summarize_trace(const trace_request& request);
int sweep(const sweep_request& request);
int report(const report_request& request);

}  // namespace parley::tool
