#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "run/binding.hpp"
#include "run/process.hpp"

namespace parley::tool {

struct planned_program {
  std::vector<std::string> command;
  int ranks = 0;
  std::string folder;                       ///< Empty for the launcher's.
  std::vector<std::string> variables = {};  ///< On top of the job's environment.
};

/// What all ranks of a job are started with. It travels to the agents.
struct launch_plan {
  [[nodiscard]] int size() const { return static_cast<int>(host_of.size()); }

  /// Which of `programs` that rank runs.
  [[nodiscard]] std::size_t program_of(int rank) const;
  [[nodiscard]] std::vector<int> ranks_on(int host) const;
  [[nodiscard]] std::set<int> other_hosts() const;

  static constexpr int launchers_host = -1;

  std::vector<planned_program> programs;
  std::vector<std::string> environment;  ///< Without the variables of PMI.
  std::vector<int> host_of = {};         ///< By rank: `launchers_host`, or the number of an agent.
  binding_rule binding = {};
  int debugged = -1;
};

/// Throws `std::invalid_argument` unless they can be a job.
int count_ranks(const std::vector<planned_program>& programs);

/// The rank's ends of its channels.
struct rank_descriptors {
  detail::descriptor input, output, errors, pmi;
};

/// Starts the ranks of one host.
class rank_starter {
 public:
  /// Borrows the first two.
  rank_starter(const launch_plan& plan, const inheritance& inherited, int host);

  /// Returns once the program runs.
  [[nodiscard]] std::unique_ptr<local_process> start(int rank, const rank_descriptors& ends,
                                                     bool takes_terminal = false) const;

  /// A line for each rank.
  [[nodiscard]] std::string report_bindings() const;

 private:
  const launch_plan& plan_;
  const inheritance& inherited_;
  std::map<int, cpu_mask> cpus_;
};

detail::descriptor no_input();

/// Adds `NAME=VALUE`, in place of any other of that name.
void set_variable(std::vector<std::string>& environment, const std::string& entry);

}  // namespace parley::tool
