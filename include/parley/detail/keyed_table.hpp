#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace parley::detail {

/// Zeroed memory, on huge pages if it is large. Throws `std::bad_alloc`.
void* allocate_table(std::size_t bytes, std::size_t alignment);
void free_table(void* memory, std::size_t bytes) noexcept;

/// A hash table whose entries never move, and lie densely in the order of their making. Its index
/// holds the upper half of each hash, so a search or a growth touches hardly any entry.
template <class Key, class Value>
class keyed_table {
 public:
  struct entry {
    Key key;
    [[no_unique_address]] Value value;
  };

  keyed_table() = default;
  keyed_table(keyed_table&& other) noexcept { swap(other); }
  keyed_table& operator=(keyed_table&& other) noexcept {
    keyed_table(std::move(other)).swap(*this);
    return *this;
  }

  ~keyed_table() {
    for_each([](entry& each) { each.~entry(); });
    for (std::size_t chunk = 0; chunk < chunks_.size(); ++chunk)
      free_table(chunks_[chunk], (first_chunk << chunk) * sizeof(entry));
    free_table(cells_, cell_count() * sizeof(cell));
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  template <class Sought>
  [[nodiscard, gnu::always_inline]] entry* find(const Sought& key, std::uint64_t hash) const {
    if (size_ == 0) return nullptr;
    const cell& found = cells_[search(key, hash)];
    return found.number != 0 ? &at(found.number - 1) : nullptr;
  }

  /// Adds the value that `make` returns, unless the key is there. Says whether it has.
  template <class Sought, class Make>
  [[gnu::always_inline]] std::pair<entry*, bool> try_add(Sought&& key, std::uint64_t hash,
                                                         Make make) {
    if (size_ >= cell_count() / 4 * 3) [[unlikely]] {
      grow();
    }
    cell& place = cells_[search(key, hash)];
    if (place.number != 0) return {&at(place.number - 1), false};
    if (free_.empty() && used_ % first_chunk == 0) [[unlikely]] {
      reserve_slots();
    }
    const std::uint32_t slot = free_.empty() ? used_ : free_.back();
    auto* const made = new (&at(slot)) entry{Key(std::forward<Sought>(key)), make()};
    free_.empty() ? void(++used_) : free_.pop_back();
    is_live_[slot / 64] |= std::uint64_t{1} << slot % 64;
    place = {tag_of(hash), slot + 1};
    ++size_;
    return {made, true};
  }

  /// Takes the key out, and returns its slot. The entry stays where it is until `release`, which
  /// must come before the table's end.
  template <class Sought>
  std::uint32_t unlink(const Sought& key, std::uint64_t hash) {
    std::size_t hole = search(key, hash);
    const std::uint32_t slot = cells_[hole].number - 1;
    // Those behind it move up, unless that would put one before its own first place.
    for (std::size_t next = (hole + 1) & mask_; cells_[next].number != 0;
         next = (next + 1) & mask_) {
      if (((next - first_place(cells_[next].tag)) & mask_) >= ((next - hole) & mask_))
        cells_[std::exchange(hole, next)] = cells_[next];
    }
    cells_[hole] = {};
    is_live_[slot / 64] &= ~(std::uint64_t{1} << slot % 64);
    --size_;
    return slot;
  }

  void release(std::uint32_t slot) {
    at(slot).~entry();
    free_.push_back(slot);
  }

  /// `visit` may take out the entry that it is given.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (std::uint32_t slot = 0; slot < used_; ++slot) {
      if (is_live(slot)) visit(at(slot));
    }
  }

  /// The same, and shows each to `foresee` some steps earlier.
  template <class Foresee, class Visit>
  void for_each(Foresee foresee, Visit visit) const {
    constexpr std::uint32_t lead = 16;
    for (std::uint32_t slot = 0; slot < used_ + lead; ++slot) {
      if (slot < used_ && is_live(slot)) foresee(at(slot));
      if (slot >= lead && is_live(slot - lead)) visit(at(slot - lead));
    }
  }

  // For a caller that knows its next keys. The second needs the first to have had some time. Unless
  // they are inlined, g++ finds that they do nothing, and drops the calls.

  [[nodiscard]] bool outgrows_cache() const noexcept { return size_ > 1U << 14U; }

  [[gnu::always_inline]] void prefetch_cell(std::uint64_t hash) const noexcept {
    if (cells_ != nullptr) __builtin_prefetch(&cells_[first_place(tag_of(hash))]);
  }

  [[gnu::always_inline]] void prefetch_entry(std::uint64_t hash) const noexcept {
    std::size_t place = first_place(tag_of(hash));
    while (cells_[place].number != 0 && cells_[place].tag != tag_of(hash))
      place = (place + 1) & mask_;
    if (cells_[place].number == 0) return;
    const auto* const first = reinterpret_cast<const std::byte*>(&at(cells_[place].number - 1));
    __builtin_prefetch(first);
    __builtin_prefetch(first + std::min<std::size_t>(sizeof(entry) - 1, 64));
  }

 private:
  struct cell {
    std::uint32_t tag;
    std::uint32_t number;  ///< One more than the slot; zero if the cell is empty.
  };

  static constexpr std::size_t first_chunk = 4;  // each further one is twice as large

  static std::uint32_t tag_of(std::uint64_t hash) noexcept {
    return static_cast<std::uint32_t>(hash >> 32U);
  }

  [[nodiscard]] std::size_t cell_count() const noexcept {
    return cells_ != nullptr ? mask_ + 1 : 0;
  }
  [[nodiscard]] std::size_t first_place(std::uint32_t tag) const noexcept { return tag >> shift_; }

  [[nodiscard]] bool is_live(std::uint32_t slot) const noexcept {
    return (is_live_[slot / 64] >> slot % 64 & 1U) != 0;
  }

  [[nodiscard]] entry& at(std::uint32_t slot) const noexcept {
    const std::size_t place = slot + first_chunk;
    const auto top = static_cast<unsigned>(63 ^ __builtin_clzll(place));
    return chunks_[top - std::countr_zero(first_chunk)][place ^ std::size_t{1} << top];
  }

  /// The cell that has the key, or else the empty one where it belongs.
  template <class Sought>
  [[nodiscard, gnu::always_inline]] std::size_t search(const Sought& key,
                                                       std::uint64_t hash) const {
    const std::uint32_t tag = tag_of(hash);
    for (std::size_t place = first_place(tag);; place = (place + 1) & mask_) {
      const cell each = cells_[place];
      if (each.number == 0 || (each.tag == tag && at(each.number - 1).key == key)) return place;
    }
  }

  [[gnu::noinline]] void reserve_slots() {
    if (used_ / 64 == is_live_.size()) is_live_.push_back(0);
    if (used_ + first_chunk < first_chunk << chunks_.size()) return;
    chunks_.reserve(chunks_.size() + 1);
    chunks_.push_back(static_cast<entry*>(
        allocate_table((first_chunk << chunks_.size()) * sizeof(entry), alignof(entry))));
  }

  [[gnu::noinline]] void grow() {
    if (shift_ == 0) throw std::bad_alloc();
    const std::size_t old_count = cell_count();
    const std::size_t count = old_count == 0 ? 8 : 2 * old_count;
    cell* const old = std::exchange(
        cells_, static_cast<cell*>(allocate_table(count * sizeof(cell), alignof(cell))));
    mask_ = count - 1;
    shift_ = 32 - static_cast<unsigned>(std::countr_zero(count));
    for (std::size_t index = 0; index < old_count; ++index) {
      if (old[index].number == 0) continue;
      std::size_t place = first_place(old[index].tag);
      while (cells_[place].number != 0) place = (place + 1) & mask_;
      cells_[place] = old[index];
    }
    free_table(old, old_count * sizeof(cell));
  }

  void swap(keyed_table& other) noexcept {
    std::swap(cells_, other.cells_);
    std::swap(mask_, other.mask_);
    std::swap(size_, other.size_);
    std::swap(shift_, other.shift_);
    std::swap(used_, other.used_);
    chunks_.swap(other.chunks_);
    is_live_.swap(other.is_live_);
    free_.swap(other.free_);
  }

  cell* cells_ = nullptr;
  std::size_t mask_ = 0;
  std::size_t size_ = 0;
  unsigned shift_ = 32;
  std::uint32_t used_ = 0;
  std::vector<entry*> chunks_;
  std::vector<std::uint64_t> is_live_;
  std::vector<std::uint32_t> free_;
};

}  // namespace parley::detail
