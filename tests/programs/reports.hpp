#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <string>

// How a rank that may be killed at any moment reports to its test.
namespace parley::test {

inline void expect(bool holds, const char* what) {
  if (holds) return;
  fmt::print(stderr, "wrong data: {}\n", what);
  std::_Exit(3);
}

inline void say(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

}  // namespace parley::test
