#pragma once

#include "transport/shm/ring.hpp"

namespace parley::detail::shm {

/// One end of a slot that two ranks write in turn. A packet in a ring moves its line twice, to the
/// writer and back. A reply in the line that has just brought the request moves it once.
///
/// A packet there carries the stamp that its writer's ring had, and so has its place among the
/// ring's packets. Taking it gives the reader the turn, and until then only it touches the slot.
class reply_slot {
 public:
  /// Until then no packet comes, and this end has no turn. Exactly one end is `first`.
  void open(reply_lines& shared, bool is_first) noexcept {
    slot_ = &shared;
    has_turn_ = is_first;
    next_out_ = is_first ? one_turn : one_turn + side;
    next_in_ = next_out_ ^ side;
  }

  [[nodiscard]] bool has_turn() const noexcept { return has_turn_; }

  /// Changes with each packet that is taken.
  [[nodiscard]] std::uint32_t position() const noexcept { return next_in_; }

  /// Needs the turn. `fill(to)` writes the payload, of at most `reply_lines::limit`.
  template <class Fill>
  [[gnu::always_inline]] void push(std::uint32_t stamp, std::uint64_t header, std::size_t size,
                                   Fill fill) noexcept {
    fill(slot_->payload.data());
    slot_->header = header;
    // Shows the packet to `comes_at`, which acquires the state.
    slot_->state.store(slot_state::of(stamp, next_out_ | size).bits, std::memory_order_release);
    next_out_ += one_turn;
    has_turn_ = false;
  }

  /// Whether it holds the packet that follows that stamp of the ring. Ask after acquiring the
  /// ring's slot: a packet that was sent before that slot's then shows.
  [[nodiscard]] bool comes_at(std::uint32_t stamp) const noexcept {
    return (slot_->state.load(std::memory_order_acquire) & ~size_mask) ==
           slot_state::of(stamp, next_in_).bits;
  }

  /// That packet. Its size is the caller's to check.
  [[nodiscard]] arrived_packet packet() const noexcept {
    return {slot_->header, slot_->payload.data(),
            slot_->state.load(std::memory_order_relaxed) & size_mask};
  }

  /// Once nothing uses that packet.
  void take_turn() noexcept {
    next_in_ += one_turn;
    has_turn_ = true;
  }

 private:
  // The state's lower half has the size, the writer's side, and a count of its turns that wraps.
  static constexpr std::uint64_t size_mask = 0xff;
  static constexpr std::uint32_t side = 0x100;
  static constexpr std::uint32_t one_turn = 0x200;

  static inline reply_lines never_written{};

  reply_lines* slot_ = &never_written;
  std::uint32_t next_out_ = 0;
  std::uint32_t next_in_ = one_turn;
  bool has_turn_ = false;
};

}  // namespace parley::detail::shm
