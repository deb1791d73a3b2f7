#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "harness/computation.hpp"
#include "harness/overlap_figures.hpp"

// Times an operation alone, a computation alone, and both. This is compiled once, so every
// library's program runs the same instructions between its calls.
namespace parley::bench {

/// This rank's share in a non-blocking operation. Only `start` and `wait` are timed.
struct overlapped_operation {
  bool computes = false;  ///< Between `start` and `wait`. Only such ranks' times count.
  std::function<void(std::uint64_t number)> prepare = [](std::uint64_t) {};
  std::function<void()> start = [] {};
  std::function<void()> wait = [] {};
  std::function<void(std::uint64_t number)> check = [](std::uint64_t) {};
};

/// What the timing itself needs of a library.
struct overlap_ranks {
  int rank;
  int size;
  std::function<void()> barrier;
  std::function<void(std::span<const double> mine, std::span<double> sums)> allreduce;
  /// Follows each timed part. Ranks that do not compute wait in it for those that do.
  std::function<void()> finish = [] {};
};

/// All ranks call it, and get the same samples. Rank 0's `length` and `duration` count.
overlap_samples time_overlap(const overlap_ranks& all, const overlapped_operation& operation,
                             computation_time length, seconds duration);

}  // namespace parley::bench
