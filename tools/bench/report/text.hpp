#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "harness/clock.hpp"

namespace parley::bench {

/// Three significant digits, or all before the point, and no exponent: `0.0213`, `79.4`, `5950`.
std::string rounded(double value);

/// `8 B`, `64 KiB`, `1 MiB`.
std::string size_text(std::size_t bytes);

/// Reads `8`, `64k` or `1 MiB`, up to 1 GiB. Throws `std::invalid_argument`.
std::size_t parse_size(std::string_view text);

/// Reads sizes that commas separate.
std::vector<std::size_t> parse_sizes(std::string_view text);

/// Lays out cells, headings first, as a Markdown table that also reads well on a terminal.
std::string table(const std::vector<std::vector<std::string>>& lines);

/// One line on a terminal that is rewritten as work goes on, and erased at the end.
class progress_line {
 public:
  /// Shows nothing unless `descriptor`, which it borrows, is a terminal.
  explicit progress_line(int descriptor);
  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;
  ~progress_line() { write(""); }

  /// `part` runs from 0 to 1.
  void show(std::string_view activity, double part);

 private:
  void write(const std::string& text);

  int terminal_;
  std::string shown_;
};

/// Throws `std::system_error` if anything that was printed could not be written.
void finish_standard_output();

}  // namespace parley::bench
