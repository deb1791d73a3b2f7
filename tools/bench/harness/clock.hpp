#pragma once

#include <chrono>

namespace parley::bench {

using seconds = std::chrono::duration<double>;

/// Runs from its construction.
class stopwatch {
 public:
  [[nodiscard]] seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

constexpr double in_ns(seconds time) { return time.count() * 1e9; }
constexpr double in_us(seconds time) { return time.count() * 1e6; }
constexpr double in_ms(seconds time) { return time.count() * 1e3; }

}  // namespace parley::bench
