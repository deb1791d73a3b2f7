// gups [LOG2 OF THE TABLE'S SIZE]
//
// HPC Challenge's RandomAccess, with one post for each update. Batches hold more than the 1,024
// updates that its rules allow, so the figure is not one to submit.
#include <chrono>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <parley/parley.hpp>
#include <vector>

#include "argument.hpp"

namespace {

using word = std::uint64_t;

/// The stream is the powers of x, modulo x^64 + x^2 + x + 1 over GF(2).
word next_in_stream(word value) { return value << 1U ^ (value >> 63U) * 7; }

word multiply(word left, word right) {
  word product = 0;
  for (unsigned bit = 64; bit-- > 0;)
    product = next_in_stream(product) ^ (right >> bit & 1U) * left;
  return product;
}

word stream_at(word position) {
  word value = 1;
  for (word power = 2; position != 0; position /= 2, power = multiply(power, power)) {
    if (position % 2 == 1) value = multiply(value, power);
  }
  return value;
}

}  // namespace

int main(int count, char** words) {
  const auto bits = static_cast<unsigned>(argument({words, words + count}, 1, 22, 1, 36));
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const auto ranks = static_cast<word>(world.size());
  const auto rank = static_cast<word>(world.rank());

  const word size = word{1} << bits;
  const auto owner_of = [=](word value) { return (value & (size - 1)) * ranks >> bits; };
  const auto start_of = [=](word part) { return (part * size + ranks - 1) / ranks; };
  const word first = start_of(rank);
  std::vector<word> table(start_of(rank + 1) - first);
  std::iota(table.begin(), table.end(), first);

  const auto apply = [cells = table.data(), first, size](word value) {
    cells[(value & (size - 1)) - first] ^= value;
  };
  const auto update = world.function("update", apply);

  world.barrier().get();
  const auto start = std::chrono::steady_clock::now();
  word value = stream_at(4 * first);
  for (word left = 4 * table.size(); left > 0; --left) {
    value = next_in_stream(value);
    update.post(static_cast<int>(owner_of(value)), value);
  }
  world.quiesce().get();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

  // Each rank undoes its part from the whole stream, with no communication.
  value = 1;
  for (word left = 4 * size; left > 0; --left) {
    value = next_in_stream(value);
    if (owner_of(value) == rank) apply(value);
  }
  word wrong = 0;
  for (word index = 0; index < table.size(); ++index)
    wrong += table[index] != first + index ? 1 : 0;
  wrong = world.allreduce(wrong, parley::op::sum).get();
  if (rank == 0) {
    std::cout << 4 * size << " updates, " << wrong << " errors\n"
              << 4 * static_cast<double>(size) / took.count() / 1e9
              << " billion updates a second\n";
  }
  return wrong == 0 ? 0 : 1;
}
