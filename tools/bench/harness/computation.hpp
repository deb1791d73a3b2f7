#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "harness/clock.hpp"

namespace parley::bench {

/// A chain of multiplications whose length can be set. It touches no memory.
[[gnu::noinline]] inline void compute(std::size_t length) {
  std::uint64_t value = length;
  for (std::size_t index = 0; index < length; ++index) {
    value *= value | 1U;
    asm volatile("" : "+r"(value));
  }
}

/// What `compute` takes for each unit of its length, when nothing interrupts it.
seconds time_of_compute_unit();

/// How long an overlap benchmark computes: a fixed time, or a multiple of the communication's.
struct computation_time {
  seconds fixed{};
  double multiple = 1;

  [[nodiscard]] seconds beside(seconds communication) const {
    return fixed + multiple * communication;
  }
};

/// Reads `500us`, `2ms`, `1s` or `0.5x`. A bare number is microseconds. Throws
/// `std::invalid_argument`.
computation_time parse_computation_time(std::string_view text);

/// The same for the environment variable `BENCH_COMPUTE`, whose default is `1x`.
computation_time computation_time_from_environment();

}  // namespace parley::bench
