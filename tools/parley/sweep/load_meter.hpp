#pragma once

#include "harness/clock.hpp"
#include "sweep/results.hpp"

namespace parley::tool::sweeps {

/// How busy this host is, from the meter's construction on.
class load_meter {
 public:
  /// Call it once the run's processes are reaped: until then they count as others.
  [[nodiscard]] json read() const;

 private:
  struct processor_seconds {
    double busy = 0;    ///< Of all processes.
    double stolen = 0;  ///< By a hypervisor.
    double own = 0;     ///< Of this process and its children.
  };

  static processor_seconds used_so_far();
  static double load_average();

  bench::stopwatch watch_;
  processor_seconds start_ = used_so_far();
  double average_ = load_average();
};

}  // namespace parley::tool::sweeps
