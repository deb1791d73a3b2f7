#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "harness/clock.hpp"
#include "harness/series.hpp"

// What an overlap benchmark reports. docs/benchmarks.md has the same formulas.
namespace parley::bench {

/// One sample.
struct overlap_times {
  seconds communication{};  ///< Start and wait, with nothing in between.
  seconds computation{};    ///< With no communication, and the core to itself.
  seconds both{};           ///< Start, compute and wait.
  seconds overlapped{};     ///< The computation within `both`.
};

struct overlap_samples {
  std::vector<overlap_times> times;  ///< At least two, in the order in which they were taken.
  seconds clock_cost{};              ///< Of one reading. It has been taken off the times.
};

struct overlap_result {
  std::vector<series> figures;
  std::vector<std::string> notes;
};

/// Leaves out, with a note, each percentage whose denominator is too short against the noise.
overlap_result overlap_figures(const overlap_samples& taken, std::size_t bytes);

}  // namespace parley::bench
