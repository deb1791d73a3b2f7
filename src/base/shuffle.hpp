#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>

#include "parley/component/parameter.hpp"

// The random choices of `shuffle=SEED`. Each is a function of the seed, the rank and what it is a
// choice for. So it does not depend on the timing of the run, or on other threads' choices.
namespace parley::detail::shuffle {

/// What is delayed.
enum class point : std::uint64_t { arrival, access, collective, task };

struct terms {
  std::uint64_t seed;
  int rank;
  duration longest_delay;
};

extern std::atomic<bool> is_active;

inline bool is_on() noexcept {
  return __builtin_expect(is_active.load(std::memory_order_relaxed), 0);
}

/// Call `begin` before there are threads that use lanes, which so see the terms.
void begin(const terms& chosen) noexcept;
void end() noexcept;

/// Most delays are short, and a few are near the longest. `facts` tell this choice from the others
/// at that point.
duration delay(point at, std::initializer_list<std::uint64_t> facts) noexcept;

/// Puts the calling thread to sleep in one of four calls.
[[gnu::cold]] void pause_sometimes(point at) noexcept;

inline void maybe_pause(point at) noexcept {
  if (is_on()) pause_sometimes(at);
}

}  // namespace parley::detail::shuffle
