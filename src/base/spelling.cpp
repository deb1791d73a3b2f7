#include "base/spelling.hpp"

#include <algorithm>
#include <numeric>

namespace parley::detail {
namespace {

constexpr std::size_t longest_shown = 80;

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  // Not std::tolower, which follows the application's locale.
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string quoted_briefly(std::string_view text) {
  text = trimmed(text);
  std::size_t size = std::min({longest_shown, text.size(), text.find_first_of("\r\n")});
  const auto continues_letter = [](unsigned char byte) { return (byte & 0xC0U) == 0x80U; };
  while (size > 0 && size < text.size() && continues_letter(text[size])) --size;  // of UTF-8
  return '\'' + std::string(text.substr(0, size)) + (size < text.size() ? "...'" : "'");
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  from = from.substr(0, longest_shown);  // Anything longer is far from every name already.
  // Three rows of the table of distances between all prefixes.
  std::vector<std::size_t> older(to.size() + 1);
  std::vector<std::size_t> above(to.size() + 1);
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    older.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t change = from[i - 1] == to[j - 1] ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + change});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string_view nearest_word(std::string_view word, const std::vector<std::string_view>& known) {
  return *std::min_element(known.begin(), known.end(), [&](auto left, auto right) {
    return edit_distance(word, left) < edit_distance(word, right);
  });
}

}  // namespace parley::detail
