#pragma once

#include <string>
#include <vector>

#include "comparison/contenders.hpp"
#include "harness/turns.hpp"

namespace parley::bench {

/// A job of two ranks that runs each of its benchmarks when it is told to, and sleeps in between.
/// All but `results_so_far` throw `std::runtime_error` if the job fails or hangs.
class paced_job {
 public:
  /// Returns when the ranks wait for their first turn.
  paced_job(const contender& who, const std::vector<std::string>& benchmarks, seconds duration);

  /// Runs or skips the next benchmark.
  void take_turn(turns::word what);

  /// Ends the job after its last turn.
  std::vector<series> finish();

  [[nodiscard]] std::vector<series> results_so_far() const { return read_series(ranks_.output()); }

 private:
  /// The ranks are not children of this process, so they open its ends through `/proc`.
  struct pipe {
    pipe();
    detail::descriptor reader;
    detail::descriptor writer;
  };

  void tell_ranks(turns::word what) const;
  void await_ranks(seconds limit);

  seconds duration_;
  pipe words_;
  pipe arrivals_;
  child ranks_;
};

}  // namespace parley::bench
