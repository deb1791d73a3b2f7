#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Helps to read words as people type them.
namespace parley::detail {

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

/// A user's text for a message: in quotes, on one line, and not too long.
std::string quoted_briefly(std::string_view text);

/// How many letters must be added, dropped, changed or swapped to turn one word into the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

/// The first of the known words that are most like `word`. There must be at least one.
std::string_view nearest_word(std::string_view word, const std::vector<std::string_view>& known);

/// `a, b, c`, or with another separator.
template <class Words>
std::string joined(const Words& words, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& word : words) {
    text.append(before).append(word);
    before = separator;
  }
  return text;
}

}  // namespace parley::detail
