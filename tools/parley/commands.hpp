#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

/// The subcommands of `parley`. Each returns the exit status. What one throws is printed as the
/// command's one error, and the status is 1.
namespace parley::tool {

/// What `--set`, `--mca` and `--config` said, not yet checked.
struct given_settings {
  std::vector<std::pair<std::string, std::string>> assignments;  ///< Name and value, in order.
  std::string config_file;                                       ///< Empty if none was named.
};

struct run_request {
  int ranks = 1;
  std::vector<std::string> program;  ///< With its arguments.
  given_settings settings;
  bool bind = true;         ///< Give each rank an equal share of the cores, if there are enough.
  bool tag_output = false;  ///< Begin each line with its rank.
  std::chrono::duration<double> grace{5};  ///< From a forwarded request to stop until SIGKILL.
};

struct explain_request {
  int ranks = 2;
  given_settings settings;
  bool json = false;
  bool as_rank = false;  ///< The hidden flag `--as-rank`: be a rank instead of starting them.
};

struct info_request {
  given_settings settings;
  bool json = false;
};

struct bench_request {
  std::string name;
  given_settings settings;
  bool json = false;
  bool as_rank = false;  ///< As in `explain_request`.
};

int run(const run_request& request);
int explain(const explain_request& request);
int info(const info_request& request);
int bench(const bench_request& request);

}  // namespace parley::tool
