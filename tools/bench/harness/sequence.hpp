#pragma once

#include <cstddef>

// The data of the patterns: whole numbers as doubles, so that reductions are exact. These functions
// are compiled once, so every library's program runs the same instructions for them.
namespace parley::bench {

/// `count` doubles that lie `stride` doubles apart.
struct elements {
  double* start;
  int count;
  std::ptrdiff_t stride = 1;
};

/// Writes `first`, `first + 1` and so on.
void write_sequence(elements target, double first);

/// Whether `source` holds `first`, `first + rise` and so on.
[[nodiscard]] bool is_sequence(elements source, double first, double rise = 1);

}  // namespace parley::bench
