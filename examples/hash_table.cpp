// A hash table that is spread over all ranks, and that any of them updates without the owner's
// help. All ranks count the same keys at once, and then check every count.
#include <cstdint>
#include <iostream>
#include <parley/parley.hpp>
#include <stdexcept>

namespace {

using word = std::uint64_t;

/// Counts keys other than 0. A slot is a key and its count; a key that finds its slot taken tries
/// the next.
class counter_table {
 public:
  counter_table(const parley::group& ranks, word slots_each)
      : ranks_(static_cast<word>(ranks.size())),
        slots_(ranks_ * slots_each),
        cells_(parley::window<word>::allocate(ranks, 2 * slots_each, {.device_atomics = true})) {}

  void add(word key, word amount) {
    for (word tries = 0; tries < slots_; ++tries) {
      const auto [owner, at] = place_of(key, tries);
      const word found = cells_.compare_and_swap(owner, at, 0, key).get();
      if (found != 0 && found != key) continue;
      (void)cells_.accumulate(owner, at + 1, amount, parley::op::sum);
      return;
    }
    throw std::length_error("the table is full");
  }

  [[nodiscard]] word count(word key) const {
    for (word tries = 0; tries < slots_; ++tries) {
      const auto [owner, at] = place_of(key, tries);
      const word found = cells_.load(owner, at).get();
      if (found == key) return cells_.load(owner, at + 1).get();
      if (found == 0) break;
    }
    return 0;
  }

  /// These two are collective.
  void settle() { cells_.fence().get(); }
  void close() { cells_.close().get(); }

 private:
  struct place {
    int owner;
    word at;
  };

  [[nodiscard]] place place_of(word key, word tries) const {
    const word slot = ((key * 0x9e3779b97f4a7c15 >> 32U) + tries) % slots_;
    return {static_cast<int>(slot % ranks_), 2 * (slot / ranks_)};
  }

  word ranks_;
  word slots_;
  parley::window<word> cells_;
};

}  // namespace

int main() {
  constexpr word keys = 700;
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const auto ranks = static_cast<word>(world.size());

  counter_table table(world, 1000 / ranks + 1);
  for (word key = 1; key <= keys; ++key) table.add(key * key, key);
  table.settle();

  word wrong = table.count(2);  // which is no square
  for (word key = 1; key <= keys; ++key) wrong += table.count(key * key) != key * ranks ? 1 : 0;
  table.close();
  wrong = world.allreduce(wrong, parley::op::sum).get();
  if (world.rank() == 0) std::cout << keys << " keys, " << wrong << " wrong counts\n";
  return wrong == 0 ? 0 : 1;
}
