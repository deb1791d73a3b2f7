#include "base/text_table.hpp"

#include <algorithm>
#include <string_view>

namespace parley::detail {
namespace {

/// In characters, not in bytes of UTF-8.
std::size_t width_of(const std::string& cell) {
  return static_cast<std::size_t>(std::count_if(
      cell.begin(), cell.end(), [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; }));
}

}  // namespace

std::string as_table(const std::vector<row>& rows) {
  std::vector<std::size_t> widths;
  for (const row& cells : rows) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (std::size_t column = 0; column + 1 < cells.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(cells[column]));
    }
  }
  std::string text;
  for (const row& cells : rows) {
    for (std::size_t column = 0; column + 1 < cells.size(); ++column) {
      text += cells[column] + std::string(widths[column] - width_of(cells[column]) + 2, ' ');
    }
    text += cells.back() + '\n';
  }
  return text;
}

}  // namespace parley::detail
