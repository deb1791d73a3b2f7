#include "harness/sequence.hpp"

#include <bit>
#include <cstdint>

namespace parley::bench {

void write_sequence(elements target, double first) {
  if (target.stride == 1) {
    for (int index = 0; index < target.count; ++index) target.start[index] = first + index;
    return;
  }
  for (int index = 0; index < target.count; ++index) {
    target.start[index * target.stride] = first + index;
  }
}

bool is_sequence(elements source, double first, double rise) {
  // With bits and no early exit, the compiler uses vector instructions.
  std::uint64_t wrong_bits = 0;
  const auto compare = [&](double found, int index) {
    wrong_bits |=
        std::bit_cast<std::uint64_t>(found) ^ std::bit_cast<std::uint64_t>(first + rise * index);
  };
  if (source.stride == 1) {
    for (int index = 0; index < source.count; ++index) compare(source.start[index], index);
  } else {
    for (int index = 0; index < source.count; ++index) {
      compare(source.start[index * source.stride], index);
    }
  }
  return wrong_bits == 0;
}

}  // namespace parley::bench
