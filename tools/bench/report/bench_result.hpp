#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/series.hpp"
#include "report/statistics.hpp"

// What `parley bench` prints.
namespace parley::bench {

struct placed_summary {
  std::optional<double> exchange_ns;  ///< Empty for samples that are not grouped.
  summary figures;
};

struct quantity {
  std::string name;
  std::string unit;
  std::size_t bytes = 0;
  std::vector<placed_summary> groups;
  std::size_t dropped = 0;
};

struct bench_result {
  std::string benchmark;
  std::string path;  ///< That the messages took, such as `native over shm`.
  std::vector<quantity> quantities;
  std::vector<std::string> notes;
};

/// Groups each series by placement. One that has no placement in it is summarised whole.
bench_result evaluate(const std::string& benchmark, const std::vector<series>& measured,
                      std::vector<std::string> notes);

std::string as_text(const bench_result& result);
std::string as_json(const bench_result& result);

}  // namespace parley::bench
