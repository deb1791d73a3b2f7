#pragma once

#include <array>
#include <cstdint>
#include <list>

#include "collective/call_log.hpp"
#include "parley/detail/operation.hpp"

namespace parley::detail {

/// Keeps two collectives whose tags could be equal from running at once. The lane guards it.
///
/// Turns come in blocks of half as many as a tag can count. A block begins only when the one before
/// the last has ended on this rank, and until then its collectives are held in order.
class turn_window {
 public:
  static constexpr unsigned block_bits = call_log::number_bits - 1;
  static constexpr std::uint64_t block_size = std::uint64_t{1} << block_bits;

  /// Whether the next collective must go through `hold`, and not `enter`.
  [[nodiscard]] bool is_full() const noexcept { return is_full_; }

  void enter(std::uint64_t number) noexcept { ++running_in(number); }

  /// The caller owns the result, which completes when the collective has entered.
  operation* hold(std::uint64_t number, lane& home);

  /// `log` is the group's. Held collectives may run, and end, inside this call.
  void leave(std::uint64_t number, const call_log& log, errc outcome) noexcept {
    --running_in(number);
    if (is_full_) [[unlikely]] {
      admit(log, outcome == errc::closed ? outcome : errc{});
    }
  }

  /// The last turn of a block has been taken.
  void end_block(const call_log& log) noexcept {
    if (!std::exchange(is_full_, true)) admit(log, {});
  }

  [[nodiscard]] int running() const noexcept { return running_[0] + running_[1]; }
  [[nodiscard]] bool is_idle() const noexcept { return running() == 0; }

  /// No collective from this turn on has entered.
  [[nodiscard]] std::uint64_t first_held(const call_log& log) const noexcept {
    return held_.empty() ? log.count() : held_.front().number;
  }

 private:
  struct held_turn {
    std::uint64_t number;
    operation* entry;
  };

  int& running_in(std::uint64_t number) noexcept { return running_[number >> block_bits & 1U]; }
  void admit(const call_log& log, errc failure) noexcept;

  std::array<int, 2> running_{};
  bool is_full_ = false;
  bool is_admitting_ = false;
  std::uint64_t open_block_ = 0;
  std::list<held_turn> held_;  // which, unlike a deque, costs nothing while it is empty
};

}  // namespace parley::detail
