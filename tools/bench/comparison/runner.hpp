#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "comparison/paced_job.hpp"

namespace parley::bench {

/// Runs one contender's benchmarks, and keeps its samples and its failures. Rows share it, since
/// launchers are slow to start.
class runner {
 public:
  /// Borrows `contestant`.
  runner(const contender& contestant, seconds duration) : who(contestant), duration_(duration) {}

  /// Runs all of `benchmarks` in one go.
  void run(std::vector<std::string> benchmarks);

  /// Adds a turn for `benchmark`, unless it has one. Turns are taken in the order of these calls.
  void plan_turn(const std::string& benchmark);

  /// Starts the job, if the next turn is for `benchmark`.
  void prepare_turn(const std::string& benchmark);

  /// Takes the next turn, if it is for `benchmark`.
  void take_turn(const std::string& benchmark, turns::word what);

  /// Ends the job, if no turn is left.
  void finish_turns();

  /// Empty if the benchmark has failed.
  [[nodiscard]] std::vector<sample> samples_of(const std::string& benchmark,
                                               const std::string& quantity) const;

  /// Whether a job ended in this benchmark, although the program can run others.
  [[nodiscard]] bool fails_only_in(const std::string& benchmark) const {
    return !has_failed_ && failed_benchmarks_.contains(benchmark);
  }

  [[nodiscard]] bool can_run(const std::string& benchmark) const {
    return !has_failed_ && !failed_benchmarks_.contains(benchmark);
  }

  [[nodiscard]] const std::vector<std::string>& failures() const { return failures_; }

  const contender& who;

 private:
  [[nodiscard]] bool is_next(const std::string& benchmark) const {
    return !turns_.empty() && turns_.front() == benchmark;
  }
  void keep(const std::vector<series>& results);
  void give_up(const std::exception& failure);

  seconds duration_;
  std::vector<std::string> turns_;  ///< Those that are left.
  std::unique_ptr<paced_job> job_;
  std::map<std::string, std::vector<sample>> samples_;  ///< By quantity.
  std::set<std::string> failed_benchmarks_;
  bool has_failed_ = false;
  std::vector<std::string> failures_;
};

}  // namespace parley::bench
