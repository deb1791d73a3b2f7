#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <vector>

namespace parley::bench {

/// One figure, with the time of a bare exchange just before and after it was taken.
struct sample {
  double value = 0;
  double before_ns = 0;  ///< 0 if the sample is not bracketed.
  double after_ns = 0;

  friend bool operator==(const sample&, const sample&) = default;
};

/// The samples of one quantity.
struct series {
  std::string name;
  std::string unit;
  std::size_t bytes = 0;  ///< Of a message.
  std::vector<sample> samples;

  friend bool operator==(const series&, const series&) = default;
};

/// Writes one line, for `read_series` in another process.
void write_series(std::ostream& out, const series& written);

/// Reads all series from a program's output, and skips whatever else its libraries printed.
std::vector<series> read_series(const std::string& output);

/// What `read_series` skips.
std::string without_series(const std::string& output);

}  // namespace parley::bench
