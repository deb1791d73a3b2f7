#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "process/child.hpp"

namespace parley::tool::sweeps {

inline constexpr std::size_t most_runs = 10'000;

using named_values = std::map<std::string, std::string>;

/// One cell of a grid.
struct point {
  std::string label;
  std::string benchmark;    ///< Empty for a program that is given none.
  bench::command launcher;  ///< Empty for `parley run`.
  bench::command program;   ///< Empty for `parley bench`.
  bench::seconds seconds{};
  bench::seconds timeout{};
  int ranks = 2;
  std::optional<std::size_t> size;
  std::optional<int> threads;
  named_values parameters;
  named_values environment;
  named_values axes;  ///< The user's own.

  /// An argument with its placeholders replaced by this point's values.
  [[nodiscard]] std::string filled(std::string word) const;

  /// The launcher and the program, with their placeholders filled. `parley` is that command's path.
  [[nodiscard]] bench::command words(const std::string& parley) const;
};

struct planned_run {
  std::size_t point;
  int repeat;  ///< From 1.
};

struct plan {
  std::string title;
  std::uint64_t seed = 1;
  int repeats = 3;
  std::vector<point> points;
  std::set<std::string> warnings;  ///< About its file.

  /// Each repeat is one round through all points, in an order that the seed shuffles anew.
  [[nodiscard]] std::vector<planned_run> runs() const;
};

/// A barrier moves no bytes, whatever size its run is given. A program's own `barrier` may.
inline bool has_size(std::string_view benchmark, bool is_built_in) {
  return benchmark != "overlap-barrier" && (benchmark != "barrier" || !is_built_in);
}

/// Checks all that can be checked without running anything. Throws `failure`.
plan read_plan(const std::string& path);

}  // namespace parley::tool::sweeps
