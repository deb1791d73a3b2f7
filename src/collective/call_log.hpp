#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "collective/signature.hpp"

namespace parley::detail {

/// A collective's place in its group's order, and the tag of its messages.
struct turn {
  std::uint64_t number;
  int tag;
};

/// The collectives that this rank has called in one group. The lane guards it.
///
/// A tag holds 15 bits of the turn's number and 15 bits of a hash of all signatures so far. So
/// ranks whose calls differ match none of each other's messages from then on, and take no wrong
/// data for a result. `call_comparison` then finds out why they wait.
class call_log {
 public:
  static constexpr unsigned number_bits = 15;

  /// Successive calls with one signature.
  struct series {
    std::uint64_t first;  ///< The number of its first turn.
    std::uint64_t hash;   ///< Of this series and all before it.
    call_signature called;
  };

  turn add(const call_signature& called) {
    if (!(called == last_)) begin_series(called);
    // With an odd factor, two hashes that differ stay so.
    short_hash_ = (short_hash_ * 5 + last_short_hash_) & mask;
    const std::uint64_t number = count_++;
    return {number, static_cast<int>((short_hash_ << number_bits | (number & mask)) + 1)};
  }

  /// All ranks have reached this turn with the same calls, so the earlier ones may be forgotten.
  void confirm(std::uint64_t number) noexcept { confirmed_ = number; }

  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }

  /// Of all calls.
  [[nodiscard]] std::uint32_t checksum() const noexcept {
    return static_cast<std::uint32_t>((hash_ >> 32U) + count_);
  }

  /// The last turn below `limit` whose messages could have this tag, or the `quiesce_label` of it.
  [[nodiscard]] static std::uint64_t number_of(int tag, std::uint64_t limit) noexcept {
    return limit - 1 - ((limit - static_cast<std::uint64_t>(tag)) & mask);
  }

  /// Oldest first. Unless they are confirmed, it has at least the last 2^15 turns.
  [[nodiscard]] const std::vector<series>& history() const noexcept { return history_; }

  /// The series of a turn that has been taken; null if it is forgotten.
  [[nodiscard]] static const series* find(std::span<const series> all,
                                          std::uint64_t number) noexcept;

 private:
  static constexpr std::uint32_t mask = (1U << number_bits) - 1;

  void begin_series(const call_signature& called);
  [[gnu::noinline]] void make_room();

  call_signature last_{.kind_and_flags = UINT8_MAX};
  std::uint64_t count_ = 0;
  std::uint32_t short_hash_ = 0;
  std::uint32_t last_short_hash_ = 0;
  std::uint64_t confirmed_ = 0;
  std::uint64_t hash_ = 0;
  std::vector<series> history_;
};

// Windows and `quiesce` share a context, in which a window keeps its label for as long as it lives.

constexpr int window_label(std::uint64_t number) noexcept {
  return static_cast<int>(number % (1U << 30U));
}

constexpr int quiesce_label(turn taken) noexcept { return 1 << 30 | taken.tag % (1 << 29); }

}  // namespace parley::detail
