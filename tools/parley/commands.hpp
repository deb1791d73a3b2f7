#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "config/settings_sources.hpp"
#include "parley/other_jobs.hpp"

/// The subcommands of `parley`. Each returns the exit status. What one throws is printed as the
/// command's one error, and the status is 1.
namespace parley::tool {

/// For a command line that is refused.
inline constexpr int usage_status = 2;

struct run_request {
  int ranks = 1;
  std::vector<std::string> program;  ///< With its arguments.
  detail::settings_sources settings;
  bool bind = true;         ///< Give each rank an equal share of the cores, if there are enough.
  bool tag_output = false;  ///< Begin each line with its rank.
  std::chrono::duration<double> grace{5};  ///< From a forwarded request to stop until SIGKILL.
  bool keep_going = false;
  std::chrono::duration<double> timeout{0};         ///< Zero for none.
  std::string trace = {};                           ///< The file for it, if any.
  std::vector<experimental::program> further = {};  ///< Those that follow a colon.
};

struct explain_request {
  int ranks = 2;
  detail::settings_sources settings;
  bool json = false;
  bool as_rank = false;    ///< The hidden flag `--as-rank`: be a rank instead of starting them.
  bool has_ranks = false;  ///< `ranks` was asked for, and is not only the default.
};

struct info_request {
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

  std::string folder;
  std::string file;
  int job = only_job;  ///< Or its number, from 1 in the order of their starts.
};

struct sweep_request {
  std::string file;
  std::string output;  ///< The results' path without `.json` or `.csv`; empty for the file's name.
  bool restart = false;
  bool list = false;
};

struct report_request {
  std::vector<std::string> results;
  std::string page;  ///< Empty for the name of the first results.
};

std::vector<std::string> benchmark_names();
bool takes_threads(const std::string& benchmark);

/// Throws `std::invalid_argument` unless it runs on that many.
void check_benchmark_ranks(const std::string& benchmark, int ranks);

enum class language : bool { c, cxx };

int compile(language source, std::vector<std::string> arguments);
int run(const run_request& request);
int explain(const explain_request& request);
int info(const info_request& request);
int bench(const bench_request& request);

/// Throws unless `merge_trace` could write there now.
void check_trace_file(const std::string& file);
int merge_trace(const trace_request& request);
int sweep(const sweep_request& request);
int report(const report_request& request);

}  // namespace parley::tool
