#pragma once

#include <algorithm>
#include <vector>

#include "job/job.hpp"

// Inputs for reductions, and their results as one rank would compute them.
namespace parley::test {

using numbers = std::vector<word>;

inline numbers numbers_of(int seed, std::size_t count) {
  numbers made(count);
  word* const out = made.data();
  for (std::size_t index = 0; index < count; ++index) {
    out[index] = ((static_cast<word>(seed) << 20U) + index + 1) * 0x9e3779b97f4a7c15 | 1U;
  }
  return made;
}

/// Composes two maps `x → low·x + high`, which is associative and not commutative.
inline word compose(word left, word right) {
  const word factor = right & UINT32_MAX;
  return (left * factor & UINT32_MAX) | ((left >> 32U) * factor + (right >> 32U)) << 32U;
}

inline word add(word left, word right) { return left + right; }

/// The reduction of what the first `ranks` ranks have, where rank `r` has the seed `first + r`.
inline numbers serially(word (*combine)(word, word), int ranks, std::size_t count, int first = 0) {
  numbers result = numbers_of(first, count);
  for (int rank = 1; rank < ranks; ++rank) {
    const numbers next = numbers_of(first + rank, count);
    std::transform(result.data(), result.data() + count, next.data(), result.data(), combine);
  }
  return result;
}

}  // namespace parley::test
