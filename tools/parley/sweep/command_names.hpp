#pragma once

#include <map>
#include <string>

#include "sweep/results.hpp"

namespace parley::tool::sweeps {

/// A run's `launcher` or `program` on one line, with its placeholders.
std::string command_text(const json& run, const std::string& key);

/// Tells apart the runs of one sweep that share a label and a benchmark, but not their commands.
class command_names {
 public:
  explicit command_names(const json& runs);

  /// The words of its `launcher` and of its `program` that differ, under those keys, if any do.
  [[nodiscard]] named_values of(const json& run) const;

 private:
  /// By the key, the label and the benchmark.
  std::map<bench::command, std::map<bench::command, std::string>> names_;
};

}  // namespace parley::tool::sweeps
