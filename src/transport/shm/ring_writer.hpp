#pragma once

#include <cstring>
#include <utility>

#include "base/core_distance.hpp"
#include "base/shared_file.hpp"
#include "transport/shm/reply_slot.hpp"

namespace parley::detail::shm {

class ring_writer : public ring_end {
 public:
  using ring_end::ring_end;

  /// Starts to take the next slot's line from the reader, for a packet that may follow at once.
  /// `gets_turn` says that the packet to be answered lies in the reply slot.
  void claim_next_slot(bool gets_turn = false) noexcept {
    if (!was_short_ || !(gets_turn || replies_.has_turn())) claim_line(&slot_at(at_.stamp));
    end_burst();
    is_silent_ = true;
  }

  [[nodiscard]] reply_slot& replies() noexcept { return replies_; }

  /// The reader has answered, so it is not behind.
  void end_burst() noexcept { last_size_ = no_size; }

  /// Whether nothing has been sent since the last claim.
  [[nodiscard]] bool is_silent() const noexcept { return is_silent_; }

  /// The same as `try_push` with no call. It may refuse a packet that that would take.
  [[gnu::always_inline]] bool try_push_quickly(std::uint64_t header, bytes_view payload) noexcept {
    const auto fill = [&](std::byte* to) { copy_few_bytes(to, payload); };
    if (payload.size() > small_copy_limit) return false;
    if (payload.size() == open_size_) {
      append(header, fill);
      return true;
    }
    if (open_size_ != no_size) return false;
    if (try_reply(header, payload.size(), fill)) return true;
    if (!has_free_slot()) return false;
    begin_slot(header, payload.size(), fill);
    return true;
  }

  /// `fill(to)` writes the payload, of at most `packet_limit`. Returns false if there is no room.
  template <class Fill>
  bool try_push(std::uint64_t header, std::size_t size, Fill fill) noexcept {
    if (size == open_size_) {
      append(header, fill);
      return true;
    }
    if (open_size_ != no_size) close_slot(std::exchange(open_size_, no_size));
    if (size <= reply_lines::limit && try_reply(header, size, fill)) return true;
    if (size <= small_copy_limit) {
      if (!has_room(at_.data)) return false;
      begin_slot(header, size, fill);
      return true;
    }
    const place target = place_at(at_.data, size);
    if (!has_room(target.end)) return false;
    if (target.end > populated_) [[unlikely]] {
      populate_up_to(target.end);
    }
    fill(target.start);
    if (is_silent_) was_short_ = size <= reply_lines::limit;
    at_.data = target.end;
    std::memcpy(slot_at(at_.stamp++).packets.data(), &header, sizeof header);
    end_burst();
    close_slot(size);
    // The next packet is probably as long, and its stamp would have to wait for these lines.
    if (size <= longest_claimed_payload) claim_lines(place_at(at_.data, size).start, size);
    return true;
  }

  bool try_push(std::uint64_t header, bytes_view payload) noexcept {
    return try_push(header, payload.size(), [&](std::byte* to) {
      streams(payload.size()) ? stream_bytes(to, payload) : copy_bytes(to, payload);
    });
  }

  /// Whether a payload of that size, which is about to be written, had better go past the caches.
  bool streams(std::size_t size) noexcept {
    return distance_.prefers_streaming(size, ring_->consumed_stamp);
  }

  [[nodiscard]] bool has_room_for_any() noexcept {
    return has_room(place_at(at_.data, packet_limit).end);
  }

  /// Starts to take those lines from the reader, all at once.
  static void claim_lines(const std::byte* start, std::size_t size) noexcept {
    for (std::size_t offset = 0; offset < size; offset += line_size) claim_line(start + offset);
  }

 private:
  static constexpr std::size_t no_size = SIZE_MAX;

  // Stores leave a core in order, so a burst would wait for its lines one after another.
  static constexpr std::uint32_t slots_claimed_ahead = 4;
  static constexpr std::size_t longest_claimed_payload = 256;

  static void claim_line(const void* wanted) noexcept {
#if defined(__x86_64__)
    asm volatile("prefetchw (%0)" : : "r"(wanted));  // the builtin needs -mprfchw to mean it
#else
    __builtin_prefetch(wanted, 1);
#endif
  }

  // Only for the first packet after a lone one. In a burst it would only cost the reader a line.
  template <class Fill>
  [[gnu::always_inline]] bool try_reply(std::uint64_t header, std::size_t size,
                                        Fill fill) noexcept {
    if (!is_silent_) return false;
    was_short_ = true;
    if (!replies_.has_turn()) return false;
    replies_.push(at_.stamp, header, size, fill);
    is_silent_ = false;
    return true;
  }

  // A slot stays open only from the third packet of one size on. If the next has another size, the
  // reader must see the closing before it looks for that packet, which is one miss more.
  template <class Fill>
  [[gnu::always_inline]] void begin_slot(std::uint64_t header, std::size_t size,
                                         Fill fill) noexcept {
    slot& next = slot_at(at_.stamp++);
    std::memcpy(next.packets.data(), &header, sizeof header);
    fill(next.packets.data() + sizeof header);
    repeats_ = std::exchange(last_size_, size) == size ? repeats_ + 1 : 0;
    const std::size_t room = slot::room_for(size);
    if (repeats_ < 2 || 2 * room > slot::room) return close_slot(size);
    open_size_ = size;
    open_end_ = next.packets.data() + room;
    next.state.store(slot_state::of(at_.stamp, size).bits, std::memory_order_release);  // as below
  }

  template <class Fill>
  [[gnu::always_inline]] void append(std::uint64_t header, Fill fill) noexcept {
    const std::size_t size = open_size_;
    const std::size_t room = slot::room_for(size);
    std::byte* const start = std::exchange(open_end_, open_end_ + room);
    const std::uint32_t stamp = ++at_.stamp;
    std::memcpy(start, &header, sizeof header);
    fill(start + sizeof header);
    if (stamp % slot_state::closed < slot_state::most_packets &&
        slot_state::most_packets * room <= slot::room) {
      return slot_at(stamp).state.store(slot_state::of(stamp, size).bits,
                                        std::memory_order_release);
    }
    open_size_ = no_size;
    close_slot(size);
  }

  [[gnu::always_inline]] void close_slot(std::size_t size) noexcept {
    const std::uint32_t stamp = std::exchange(at_.stamp, next_slot_after(at_.stamp));
    // Shows the packets to the reader, who acquires the state.
    slot_at(stamp).state.store(slot_state::of(stamp + slot_state::closed, size).bits,
                               std::memory_order_release);
    if (!std::exchange(is_silent_, false)) claim_line(&slot_at(stamp, 1 + slots_claimed_ahead));
  }

  // The reader's stamp may lie within a slot, which is then not free.
  [[nodiscard]] bool has_free_slot() const noexcept {
    return at_.stamp - consumed_.stamp <= (slot_count - 1) * slot_state::stamps_per_slot;
  }

  // As many pages again as are in use, in steps that do not hold up the lane.
  [[gnu::cold]] void populate_up_to(std::uint64_t end) noexcept {
    while (populated_ < end) {
      const std::size_t offset = populated_ % growth_point;
      const std::size_t lap = lap_at(populated_);
      if (offset == lap) {
        populated_ = lap < data_size_ ? growth_point + lap : UINT64_MAX;
        continue;
      }
      const std::size_t step = std::clamp(offset, ring_page, first_data_size);
      populate({area() + offset, step});
      populated_ += step;
    }
  }

  // The first large lap begins where a small one would, so the oldest payload's lap is the bound.
  [[nodiscard]] bool fits(std::uint64_t data_end) const noexcept {
    return has_free_slot() && data_end - consumed_.data <= lap_at(consumed_.data);
  }

  // Acquiring proves that the reader has left what it counts.
  bool has_room(std::uint64_t data_end) noexcept {
    if (fits(data_end)) return true;
    consumed_.stamp = ring_->consumed_stamp.load(std::memory_order_acquire);
    consumed_.data = ring_->consumed_data.load(std::memory_order_acquire);
    return fits(data_end);
  }

  ring_position consumed_;  // as last seen, so that the reader keeps that line in its cache
  std::size_t open_size_ = no_size;  // of the packets in the slot that takes more
  std::byte* open_end_ = nullptr;
  std::size_t last_size_ = no_size;
  unsigned repeats_ = 0;
  std::uint64_t populated_ = 0;
  bool is_silent_ = false;
  bool was_short_ = true;  // the last answer to a lone packet
  reply_slot replies_;
  core_distance distance_;
};

}  // namespace parley::detail::shm
