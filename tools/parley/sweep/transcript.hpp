#pragma once

#include <string>
#include <vector>

#include "report/bench_result.hpp"
#include "sweep/results.hpp"

namespace parley::tool::sweeps {

/// What a job printed, taken apart.
struct transcript {
  std::vector<bench::series> measured;
  json verdict;
  std::string rest;
  bool has_bad_result = false;
};

transcript read_transcript(const std::string& output);

}  // namespace parley::tool::sweeps
