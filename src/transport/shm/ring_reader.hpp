#pragma once

#include <cstring>
#include <span>

#include "transport/shm/reply_slot.hpp"

namespace parley::detail::shm {

class ring_reader : public ring_end {
 public:
  using ring_end::ring_end;

  /// Borrows this rank's end of the slot, from the writer of the opposite ring.
  void take_replies_from(reply_slot& replies) noexcept { replies_ = &replies; }

  [[nodiscard]] bool has_reply() const noexcept { return replies_->comes_at(at_.stamp); }

  /// It may be only the closing of a slot.
  [[nodiscard]] bool has_packet() const noexcept {
    return slot_state{slot_at(at_.stamp).state.load(std::memory_order_acquire)}.is_past(
               at_.stamp) ||
           has_reply();
  }

  /// Changes whenever a packet is taken.
  [[nodiscard]] std::uint32_t position() const noexcept { return at_.stamp + replies_->position(); }

  /// Whether it has met an impossible size, which it never gets past.
  [[nodiscard]] bool is_damaged() const noexcept { return is_damaged_; }

  /// Shows `take(packets)` what has come, from up to `Slots` slots. That returns how many it has
  /// taken, which are freed. Returns the same.
  template <std::size_t Slots, class Take>
  [[gnu::always_inline]] std::size_t pop(Take take) {
    if (has_reply()) return pop_reply(take);
    std::array<arrived_packet, Slots * slot_state::most_packets> packets;
    ring_position end = at_;
    const std::size_t count = walk<Slots>(end, packets.data(), packets.size());
    // The next slot is wanted next, and its miss can overlap the work on these.
    __builtin_prefetch(&slot_at(end.stamp));
    const std::size_t taken = count != 0 ? take(std::span(packets.data(), count)) : 0;
    if (taken < count) [[unlikely]] {
      walk<Slots>(end = at_, packets.data(), taken);
    }
    at_ = end;
    // Releasing lets the writer fill them again.
    ring_->consumed_data.store(end.data, std::memory_order_release);
    ring_->consumed_stamp.store(end.stamp, std::memory_order_release);
    return taken;
  }

 private:
  // A writer that waits for room should not wait for more than this to be copied.
  static constexpr std::uint32_t most_data_at_once = 4096;
  static constexpr std::size_t most_prefetched = 2048;

  static std::uint64_t word_at(const std::byte* start) noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, start, sizeof word);
    return word;
  }

  template <class Take>
  [[gnu::always_inline]] std::size_t pop_reply(Take take) {
    const arrived_packet reply = replies_->packet();
    is_damaged_ = reply.size > reply_lines::limit;
    if (is_damaged_ || take(std::span(&reply, 1)) == 0) return 0;
    replies_->take_turn();
    return 1;
  }

  /// Lists up to `most` packets, moves `at` past them, and returns how many.
  template <std::size_t Slots>
  [[gnu::always_inline]] std::size_t walk(ring_position& at, arrived_packet* packets,
                                          std::size_t most) noexcept {
    std::size_t count = 0;
    const std::uint64_t first_data = at.data;
    while (count < most) {
      const slot& next = slot_at(at.stamp);
      const slot_state seen{next.state.load(std::memory_order_acquire)};
      if (!seen.is_past(at.stamp) || replies_->comes_at(at.stamp)) break;
      const std::size_t size = seen.size();
      const std::size_t room = size <= small_copy_limit ? slot::room_for(size) : slot::room;
      const std::uint32_t first = at.stamp % slot_state::closed;
      const std::uint32_t held = seen.stamp() % slot_state::closed;
      if (size > packet_limit || held * room > slot::room || held < first) [[unlikely]] {
        is_damaged_ = true;
        break;
      }
      const std::size_t fresh = std::min<std::size_t>(held - first, most - count);
      const std::byte* start = next.packets.data() + first * room;
      if (size <= small_copy_limit) [[likely]] {
        for (std::size_t left = fresh; left > 0; --left, start += room) {
          packets[count++] = {word_at(start), start + slot::header_size, size};
        }
      } else if (fresh != 0) {
        const place source = place_at(at.data, size);
        packets[count++] = {word_at(start), source.start, size};
        at.data = source.end;
        for (std::size_t offset = 0; offset < std::min(size, most_prefetched);
             offset += line_size) {
          __builtin_prefetch(source.start + offset);
        }
      }
      at.stamp += static_cast<std::uint32_t>(fresh);
      if (seen.stamp() != at.stamp + slot_state::closed) break;
      at.stamp = next_slot_after(at.stamp);
      if (Slots == 1 ? count != 0 : at.data - first_data >= most_data_at_once) break;
    }
    return count;
  }

  static inline reply_slot unpaired;

  reply_slot* replies_ = &unpaired;
  bool is_damaged_ = false;
};

}  // namespace parley::detail::shm
