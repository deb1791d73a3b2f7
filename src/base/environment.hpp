#pragma once

#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>

namespace parley::detail {

/// The number that all of `text` spells, if any.
inline std::optional<int> whole_number(std::string_view text) {
  int number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

/// The value of an environment variable; empty if it is not set.
inline std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace parley::detail
