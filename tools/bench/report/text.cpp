#include "report/text.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <system_error>

namespace parley::bench {

std::string rounded(double value) {
  if (value == 0) return "0";
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  return fmt::format("{:.{}f}", value, std::clamp(decimals, 0, 6));
}

std::string size_text(std::size_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{} {}", bytes, units.at(unit));
}

std::size_t parse_size(std::string_view text) {
  constexpr std::size_t largest = 1U << 30U;
  const std::string_view digits = text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  std::string unit;
  for (const unsigned char letter : digits.substr(end - digits.data())) {
    if (std::isspace(letter) == 0) unit += static_cast<char>(std::tolower(letter));
  }

  std::size_t factor = 1;
  for (const std::string prefix : {"", "k", "m", "g"}) {
    const bool named =
        unit == prefix || unit == prefix + "b" || (factor > 1 && unit == prefix + "ib");
    if (named && error == std::errc{} && number <= largest / factor) return number * factor;
    factor *= 1024;
  }
  throw std::invalid_argument(fmt::format("`{}` is not a size from 0 to {}, such as 8, 64K or 1MiB",
                                          text, size_text(largest)));
}

std::vector<std::size_t> parse_sizes(std::string_view text) {
  std::vector<std::size_t> sizes;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    sizes.push_back(parse_size(text.substr(start, end - start)));
    start = end + 1;
  }
  return sizes;
}

std::string table(const std::vector<std::vector<std::string>>& lines) {
  std::vector<std::size_t> widths(lines.at(0).size());
  for (const auto& cells : lines) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], cells.at(column).size());
    }
  }
  std::string text;
  for (const auto& cells : lines) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      text += fmt::format("| {:{}} ", cells[column], widths[column]);
    }
    text += "|\n";
    if (&cells != &lines.front()) continue;
    for (const std::size_t width : widths) text += '|' + std::string(width + 2, '-');
    text += "|\n";
  }
  return text;
}

progress_line::progress_line(int descriptor)
    : terminal_(::isatty(descriptor) == 1 ? descriptor : -1) {}

void progress_line::show(std::string_view activity, double part) {
  constexpr std::size_t width = 20;
  const auto filled = static_cast<std::size_t>(std::clamp(part, 0.0, 1.0) * width);
  // Cut to 79 columns: a line that wraps cannot be rewritten.
  write(fmt::format("[{:{}}] {:.56}", std::string(filled, '#'), width, activity));
}

void progress_line::write(const std::string& text) {
  if (terminal_ < 0 || text == shown_) return;
  shown_ = text;
  ::dprintf(terminal_, "\r%s\033[K", text.c_str());
}

void finish_standard_output() {
  const int cause = std::fflush(stdout) != 0 ? errno : std::ferror(stdout) != 0 ? EIO : 0;
  if (cause != 0)
    throw std::system_error(cause, std::generic_category(), "cannot write to standard output");
}

}  // namespace parley::bench
