#pragma once

#include <deque>
#include <vector>

#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test {

/// Pretend hosts on a switch, which leads nowhere else. Host N is a set of namespaces with the name
/// `hostN`, its own /sys, `lo`, and `eth0` at 10.77.0.(N + 1)/24. The test is skipped where
/// namespaces are forbidden.
///
///     const hosts cluster(2);
///     run(parley_run(4, cluster.place({0, 0, 1, 1}, {example("ring")})));
class hosts {
 public:
  explicit hosts(int count);

  /// Joins hosts 0 and 1 by a cable of its own: `ethN` at 10.77.N.1 and 10.77.N.2.
  void add_link(int number) const;

  /// A program for `parley run` that runs `words` on the host `host_of[rank]`.
  [[nodiscard]] command place(const std::vector<int>& host_of, const command& words) const;

  /// A command that runs `words` on one host.
  [[nodiscard]] command on(int host, const command& words) const;

  /// Runs a script of bash on one host, which must succeed, and returns its output.
  std::string shell(int host, const std::string& script) const;

  /// The same on the switch, whose port to host N is `portN`.
  std::string shell_on_switch(const std::string& script) const;

  /// Has the switch silently drop the frames that a rule of nftables matches, until `mend`.
  void drop(const std::string& match) const;
  void cut_off(int host) const;
  void mend() const;

  /// How many frames the switch has dropped since the last `mend`.
  [[nodiscard]] int dropped() const;

  /// Makes the names of all hosts resolve, on all of them.
  void publish_names(const scratch_folder& folder) const;

  /// The environment in which tests/support/remote-shell reaches the hosts, as `ssh` would.
  [[nodiscard]] std::map<std::string, std::string> remote_shell_environment() const;

 private:
  // A namespace lives as long as the idle process that holds it.
  process switch_;
  std::deque<process> hosts_;
};

}  // namespace parley::test
