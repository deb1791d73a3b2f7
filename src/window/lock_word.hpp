#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "parley/detail/window_core.hpp"

namespace parley::detail {

/// The lock of a part, as the ranks of its host take it while nobody waits: with one atomic
/// instruction, and without its owner. Whoever fails asks the owner's `lock_queue`, which *closes*
/// the word until it is empty again. A word names its holders, so a lost one can be taken out.
///
/// Taking acquires what giving back has released. Any thread may use it.
class lock_word {
 public:
  /// The last of the first 16 words serves the owner, whose own shared locks so disturb no other
  /// rank's cache. Each later word serves 62 ranks. An exclusive holder takes all that are in use.
  using storage = std::array<std::atomic<std::uint64_t>, 32>;

  struct outcome {
    bool has_succeeded = false;
    bool must_tell_owner = false;  ///< Its queue may be waiting for what this rank gave back.
  };

  /// One that nobody takes.
  lock_word() = default;

  /// For the lock of `owner`, who is one of `places` ranks.
  lock_word(storage& shared, int owner, int places) noexcept
      : words_(&shared[owners_word],
               std::min(shared.size() - owners_word,
                        2 + static_cast<std::size_t>((places - 1) / per_word))),
        owner_(owner) {}

  [[nodiscard]] outcome try_take(int place, lock_mode mode) const noexcept {
    if (!serves(place)) return {};
    if (mode != lock_mode::exclusive) {
      std::atomic<std::uint64_t>& word = word_of(place);
      for (std::uint64_t seen = 0; (seen & (closed | alone | bit_of(place))) == 0;) {
        if (word.compare_exchange_weak(seen, seen | bit_of(place))) return {true};
      }
      return {};
    }
    for (std::size_t taken = 0; taken < words_.size(); ++taken) {
      std::uint64_t free = 0;
      if (!words_[taken].compare_exchange_strong(free, mark_of(place))) {
        return {false, clear(words_.first(taken))};
      }
    }
    return {true};
  }

  /// Fails if that rank does not hold it.
  [[nodiscard]] outcome give_back(int place) const noexcept {
    if (!serves(place)) return {};
    if (is_marked(words_.back(), place)) return {true, clear(words_)};
    if (!is_sharing(place)) return {};
    return {true, (word_of(place).fetch_sub(bit_of(place)) & closed) != 0};
  }

  /// Takes out a rank that has ended, which may have been halfway. Says whether it held any.
  [[nodiscard]] bool evict(int place) const noexcept {
    if (!serves(place)) return false;
    bool has_held = give_back(place).has_succeeded;
    for (std::atomic<std::uint64_t>& word : words_) {
      if (!is_marked(word, place)) continue;
      word.fetch_and(closed);
      has_held = true;
    }
    return has_held;
  }

  void close() const noexcept {
    for (std::atomic<std::uint64_t>& word : words_) word.fetch_or(closed);
  }
  void open() const noexcept {
    for (std::atomic<std::uint64_t>& word : words_) word.fetch_and(~closed);
  }

  /// Whether its holders leave room for one more. It is closed.
  [[nodiscard]] bool admits(lock_mode mode) const noexcept {
    const std::uint64_t in_the_way = mode == lock_mode::exclusive ? ~closed : alone;
    return std::ranges::none_of(words_, [=](const auto& word) { return (word & in_the_way) != 0; });
  }

 private:
  // With `alone` the low bits are the holder's place, and otherwise each stands for one who shares.
  static constexpr int per_word = 62;
  static constexpr std::size_t owners_word = 15;
  static constexpr std::uint64_t closed = std::uint64_t{1} << 63U;
  static constexpr std::uint64_t alone = std::uint64_t{1} << 62U;

  static std::uint64_t bit_of(int place) noexcept { return std::uint64_t{1} << place % per_word; }
  static std::uint64_t mark_of(int place) noexcept {
    return alone | static_cast<std::uint64_t>(place);
  }
  static bool is_marked(const std::atomic<std::uint64_t>& word, int place) noexcept {
    return (word & ~closed) == mark_of(place);
  }

  /// Says whether any was closed.
  static bool clear(std::span<std::atomic<std::uint64_t>> taken) noexcept {
    std::uint64_t seen = 0;
    for (std::atomic<std::uint64_t>& word : taken) seen |= word.fetch_and(closed);
    return (seen & closed) != 0;
  }

  [[nodiscard]] std::size_t index_of(int place) const noexcept {
    return place == owner_ ? 0 : 1 + static_cast<std::size_t>(place) / per_word;
  }
  [[nodiscard]] bool serves(int place) const noexcept {
    return place >= 0 && index_of(place) < words_.size();
  }
  [[nodiscard]] std::atomic<std::uint64_t>& word_of(int place) const noexcept {
    return words_[index_of(place)];
  }
  [[nodiscard]] bool is_sharing(int place) const noexcept {
    return (word_of(place) & (alone | bit_of(place))) == bit_of(place);
  }

  std::span<std::atomic<std::uint64_t>> words_;
  int owner_ = 0;
};

}  // namespace parley::detail
