#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "parley/other_jobs.hpp"
#include "run/binding.hpp"
#include "run/channel.hpp"

namespace parley::tool {

/// What all ranks of a job are started with.
struct launch_plan {
  /// Which of `programs` that rank runs.
  [[nodiscard]] std::size_t program_of(int rank) const;

  std::vector<experimental::program> programs;
  std::vector<std::string> environment;  ///< Without the variables of PMI.
  std::vector<cpu_mask> cpus;            ///< By rank.
  sigset_t signal_mask;
  rlimit open_files;
};

/// Throws `std::invalid_argument` unless they can be a job.
int count_ranks(const std::vector<experimental::program>& programs);

/// The rank's ends of its channels.
struct rank_descriptors {
  detail::descriptor input, output, errors, pmi;
};

/// The program could not be executed.
class exec_error : public std::system_error {
 public:
  exec_error(int number, std::string name)
      : std::system_error(number, std::generic_category(), "cannot run '" + name + '\''),
        program(std::move(name)) {}

  std::string program;
};

/// One rank, which leads a process group of its own. All of that group is killed when this object
/// or the launcher ends, however it ends.
class rank_process {
 public:
  /// Returns once the program runs.
  rank_process(const launch_plan& plan, int rank, const rank_descriptors& ends);
  rank_process(const rank_process&) = delete;
  rank_process& operator=(const rank_process&) = delete;
  ~rank_process();

  /// Signals the rank and what it has started, also after the rank's own end.
  void signal(int number) const;

  struct ending {
    int signal = 0;  ///< That killed it, or 0.
    int status = 0;  ///< As a shell reports it.
  };

  /// Looks whether the rank has ended, without blocking.
  void refresh();
  [[nodiscard]] const std::optional<ending>& ended() const { return ended_; }

 private:
  pid_t id_ = 0;  ///< Reaped only by the destructor, so that no other group can take its number.
  channel lifeline_;
  std::optional<ending> ended_;
};

}  // namespace parley::tool
