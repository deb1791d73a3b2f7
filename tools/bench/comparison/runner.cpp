#include "comparison/runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace parley::bench {

void runner::run(std::vector<std::string> benchmarks) try {
  std::erase_if(benchmarks, [&](const std::string& name) { return !can_run(name); });
  // Any other benchmark would raise the peak of memory.
  std::stable_partition(benchmarks.begin(), benchmarks.end(),
                        [](auto& name) { return name.ends_with("memory"); });
  if (!benchmarks.empty()) keep(who.measure(benchmarks, duration_));
} catch (const std::exception& failure) {
  give_up(failure);
}

void runner::plan_turn(const std::string& benchmark) {
  if (can_run(benchmark) && std::ranges::count(turns_, benchmark) == 0) turns_.push_back(benchmark);
}

void runner::prepare_turn(const std::string& benchmark) try {
  if (is_next(benchmark) && who.job && !job_) {
    job_ = std::make_unique<paced_job>(who, turns_, duration_);
  }
} catch (const std::exception& failure) {
  give_up(failure);
}

void runner::take_turn(const std::string& benchmark, turns::word what) {
  prepare_turn(benchmark);
  if (!is_next(benchmark)) return;
  turns_.erase(turns_.begin());
  if (!job_) {
    if (what == turns::word::run) run({benchmark});
    return;
  }
  try {
    job_->take_turn(what);
  } catch (const std::exception& failure) {
    failures_.push_back(fmt::format("{} failed in {}: {}", who.name, benchmark, failure.what()));
    failed_benchmarks_.insert(benchmark);
    keep(job_->results_so_far());
    job_.reset();
  }
}

void runner::finish_turns() try {
  if (job_ && turns_.empty()) keep(std::exchange(job_, nullptr)->finish());
} catch (const std::exception& failure) {
  give_up(failure);
}

std::vector<sample> runner::samples_of(const std::string& benchmark,
                                       const std::string& quantity) const {
  const auto found = samples_.find(quantity);
  if (found == samples_.end() || failed_benchmarks_.contains(benchmark)) return {};
  return found->second;
}

void runner::keep(const std::vector<series>& results) {
  for (const series& result : results) {
    std::vector<sample>& kept = samples_[result.name];
    kept.insert(kept.end(), result.samples.begin(), result.samples.end());
  }
}

void runner::give_up(const std::exception& failure) {
  failures_.push_back(fmt::format("{} failed: {}", who.name, failure.what()));
  has_failed_ = true;
  turns_.clear();
}

}  // namespace parley::bench
