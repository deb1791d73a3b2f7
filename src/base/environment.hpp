#pragma once

#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <vector>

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

// NOLINTBEGIN(concurrency-mt-unsafe): it is for `prepare`, while no other thread is busy.
/// Sets environment variables that the user has not set, for as long as it lives.
class environment_defaults {
 public:
  environment_defaults() = default;
  environment_defaults(const environment_defaults&) = delete;
  environment_defaults& operator=(const environment_defaults&) = delete;
  ~environment_defaults() {
    for (const char* name : added_) ::unsetenv(name);
  }

  void add(const char* name, const char* value) {
    if (::getenv(name) == nullptr && ::setenv(name, value, 0) == 0) added_.push_back(name);
  }

 private:
  std::vector<const char*> added_;
};
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace parley::detail
