#pragma once

#include <deque>
#include <vector>

#include "support/process.hpp"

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

  /// A program for `parley run` that runs `words` on the host `host_of[rank]`.
  [[nodiscard]] command place(const std::vector<int>& host_of, const command& words) const;

  /// A command that runs `words` on one host.
  [[nodiscard]] command on(int host, const command& words) const;

 private:
  // A namespace lives as long as the idle process that holds it.
  process switch_;
  std::deque<process> hosts_;
};

}  // namespace parley::test
