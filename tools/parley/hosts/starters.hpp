#pragma once

#include <deque>
#include <string>
#include <vector>

#include "run/process.hpp"

namespace parley::tool {

/// Other people's launchers, which run one agent on each host.
///
/// One `srun` serves all hosts. Hydra and Open MPI end all their processes when one host dies, so
/// each host gets its own.
class agent_starters {
 public:
  /// `via` is empty, `srun`, `hydra` or `mpirun`. Throws `failure` if that is not installed.
  agent_starters(const std::vector<std::string>& hosts, const std::string& via,
                 std::vector<std::string> environment, const inheritance& inherited);

  /// Whether the one of that host has ended, or waits for a remote shell that has.
  [[nodiscard]] bool has_failed(std::size_t host);

  /// Its name, and the start of what it has printed.
  [[nodiscard]] std::string last_words(std::size_t host) const;

  [[nodiscard]] bool has_ended(std::size_t host);

 private:
  struct starter {
    detail::descriptor printed;
    std::unique_ptr<local_process> process;
  };

  [[nodiscard]] const starter& of(std::size_t host) const {
    return all_[std::min(host, all_.size() - 1)];
  }

  std::string program_;
  std::deque<starter> all_;
};

}  // namespace parley::tool
