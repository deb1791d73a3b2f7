#include "harness/computation.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace parley::bench {

seconds time_of_compute_unit() {
  // The trials are short, so that some fit between two interruptions.
  constexpr std::size_t trial_length = 20'000;
  seconds shortest = seconds::max();
  for (int trial = 0; trial < 20; ++trial) {
    const stopwatch watch;
    compute(trial_length);
    shortest = std::min(shortest, watch.elapsed());
  }
  return shortest / trial_length;
}

computation_time parse_computation_time(std::string_view text) {
  double number = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  const std::string_view unit = text.substr(static_cast<std::size_t>(end - text.data()));
  if (unit == "x" && number > 0 && number <= 1000) return {.multiple = number};
  const double scale = unit.empty() || unit == "us" ? 1e-6
                       : unit == "ms"               ? 1e-3
                       : unit == "s"                ? 1
                                                    : 0;
  const double length = number * scale;
  if (length > 0 && length <= 10) return {.fixed = seconds{length}, .multiple = 0};
  throw std::invalid_argument("`" + std::string(text) +
                              "` is neither a time above 0 and up to 10 s, such as 500us or 2ms, "
                              "nor a multiple of the communication up to 1000, such as 2x");
}

computation_time computation_time_from_environment() try {
  const char* const text = std::getenv("BENCH_COMPUTE");
  return text != nullptr ? parse_computation_time(text) : computation_time{};
} catch (const std::invalid_argument& bad) {
  throw std::invalid_argument(std::string("BENCH_COMPUTE: ") + bad.what());
}

}  // namespace parley::bench
