#pragma once

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <span>
#include <string_view>

/// The whole number at `index` of the command line, or `usual`. Ends the program if it is bad.
inline int argument(std::span<char*> words, std::size_t index, int usual, int least, int most) {
  if (index >= words.size()) return usual;
  const std::string_view text = words[index];
  int value = 0;
  const auto [stop, failed] = std::from_chars(text.begin(), text.end(), value);
  if (failed == std::errc{} && stop == text.end() && value >= least && value <= most) return value;
  std::cerr << words[0] << ": argument " << index << " must be from " << least << " to " << most
            << ", not '" << text << "'\n";
  std::exit(2);
}
