#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "parley/component/transport.hpp"

// A queue of packets from one process to another, in memory that both map. A small packet lies in
// one cache line, which holds its ready flag too, and in a burst it shares that line with others.
// Neither side uses a locked instruction.
namespace parley::detail::shm {

inline constexpr std::size_t line_size = 64;
inline constexpr std::size_t apart = 2 * line_size;  // CPUs prefetch lines in pairs
inline constexpr std::uint32_t slot_count = 256;
inline constexpr std::size_t packet_limit = std::size_t{16} << 10U;
inline constexpr std::size_t least_data_size = 4 * packet_limit;

/// Says what a slot holds. Its upper half, the *stamp*, only ever grows, and wraps: the slot's
/// number since the ring was made, a bit that closes it to more packets, and two bits that count
/// them. Its lower half is the size of each.
struct slot_state {
  static constexpr std::uint32_t closed = 4;
  static constexpr std::uint32_t stamps_per_slot = 8;
  static constexpr std::uint32_t most_packets = 3;

  static slot_state of(std::uint32_t stamp, std::size_t size) noexcept {
    return {std::uint64_t{stamp} << 32U | size};
  }

  [[nodiscard]] std::uint32_t stamp() const noexcept { return bits >> 32U; }
  [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::uint32_t>(bits); }
  [[nodiscard]] bool is_past(std::uint32_t other) const noexcept {
    return static_cast<std::int32_t>(stamp() - other) > 0;
  }

  std::uint64_t bits = 0;
};

/// Packets of one size: each a header, and its payload in whole words. A payload above
/// `small_copy_limit` lies in the data area instead, and has its slot to itself.
struct alignas(line_size) slot {
  static constexpr std::size_t header_size = sizeof(std::uint64_t);
  static constexpr std::size_t room = header_size + small_copy_limit;

  static constexpr std::size_t room_for(std::size_t size) noexcept {
    return (2 * header_size - 1 + size) / header_size * header_size;
  }

  std::atomic<std::uint64_t> state;  ///< It is written after the packet that it adds.
  std::array<std::byte, room> packets;
};
static_assert(sizeof(slot) == line_size);

/// The stamp of the last packet, or of the slot after a closed one, and the bytes of the data area
/// since the ring was made. Both wrap.
struct ring_position {
  std::uint32_t stamp = 0;
  std::uint32_t data = 0;
};

/// A large message that the ring's reader is copying from its writer, who may help
/// (cross_copy.hpp).
struct joint_copy {
  struct alignas(8) chunk_range {
    std::uint32_t first = 0;
    std::uint32_t end = 0;
  };

  std::atomic<chunk_range> unclaimed;
  std::atomic<std::uint32_t> helped;  ///< Chunks that the writer has ended.
  std::atomic<bool> help_failed;
  std::uint64_t source;
  std::uint64_t target;
  std::uint64_t target_key;  ///< See `arena::key_of`.
  std::uint64_t size;
};

/// Asks the other side for a wake-up.
///
/// A fence between publishing and `take` would cost as much as the message, so there is none, and
/// one that is raised just then can be missed. But then what was published is about to become
/// visible, so the first sleep after `raise` returns true must be short.
class alignas(apart) sleep_flag {
 public:
  /// Returns false if it was still up.
  bool raise() noexcept { return !up_.exchange(true, std::memory_order_seq_cst); }

  void lower() noexcept { up_.store(false, std::memory_order_relaxed); }

  /// Lowers it, and says whether a wake-up is owed. Call it after publishing.
  bool take() noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return up_.load(std::memory_order_relaxed) && up_.exchange(false, std::memory_order_relaxed);
  }

 private:
  std::atomic<bool> up_;
};

/// The start of the shared memory, which begins as zeros. The data area follows it.
struct ring {
  alignas(apart) std::atomic<std::uint32_t> consumed_stamp;
  std::atomic<std::uint32_t> consumed_data;
  sleep_flag reader_sleeps;
  sleep_flag writer_sleeps;
  alignas(apart) std::atomic<bool> writer_has_board;
  alignas(apart) joint_copy copy;
  alignas(apart) std::array<slot, slot_count> slots;
};

/// What both ends know. Each derives the place of a payload from the sizes before it.
class ring_end {
 public:
  /// `data_size` is a power of two, and at least `least_data_size`.
  ring_end(ring& shared, std::size_t data_size) noexcept
      : ring_(&shared), data_size_(static_cast<std::uint32_t>(data_size)) {}

  [[nodiscard]] ring& shared() const noexcept { return *ring_; }

 protected:
  struct place {
    std::byte* start;
    std::uint32_t end;  // the next `ring_position::data`
  };

  static std::uint32_t next_slot_after(std::uint32_t stamp) noexcept {
    return (stamp | (slot_state::stamps_per_slot - 1)) + 1;
  }

  [[nodiscard]] slot& slot_at(std::uint32_t stamp, std::uint32_t ahead = 0) const noexcept {
    return ring_->slots[(stamp / slot_state::stamps_per_slot + ahead) % slot_count];
  }

  // A payload takes whole lines, and skips the rest of the area rather than wrap.
  [[nodiscard]] place place_at(std::uint32_t data, std::size_t size) const noexcept {
    const auto length = static_cast<std::uint32_t>((size + line_size - 1) & ~(line_size - 1));
    const std::uint32_t offset = data & (data_size_ - 1);
    auto* const area = reinterpret_cast<std::byte*>(ring_ + 1);
    if (offset + length <= data_size_) return {area + offset, data + length};
    return {area, data + (data_size_ - offset) + length};
  }

  ring* ring_;
  std::uint32_t data_size_;
  ring_position at_;
};

class ring_writer : public ring_end {
 public:
  using ring_end::ring_end;

  /// Starts to take the next slot's line from the reader, for a packet that may follow at once.
  void claim_next_slot() noexcept {
    claim_line(&slot_at(at_.stamp));
    end_burst();
    is_silent_ = true;
  }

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
    if (open_size_ != no_size || !has_free_slot()) return false;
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
    if (size <= small_copy_limit) {
      if (!has_room(at_.data)) return false;
      begin_slot(header, size, fill);
      return true;
    }
    const place target = place_at(at_.data, size);
    if (!has_room(target.end)) return false;
    fill(target.start);
    at_.data = target.end;
    std::memcpy(slot_at(at_.stamp++).packets.data(), &header, sizeof header);
    end_burst();
    close_slot(size);
    // The next packet is probably as long, and its stamp would have to wait for these lines.
    if (size <= longest_claimed_payload) claim_lines(place_at(at_.data, size).start, size);
    return true;
  }

  bool try_push(std::uint64_t header, bytes_view payload) noexcept {
    return try_push(header, payload.size(), [&](std::byte* to) { copy_bytes(to, payload); });
  }

  [[nodiscard]] bool has_room_for_any() noexcept {
    return has_room(place_at(at_.data, packet_limit).end);
  }

  /// For a rank that waits: starts to take a few more of the data area's next lines from the
  /// reader, up to as many as it has filled since it last waited. Returns false if there are no
  /// more.
  bool claim_more() noexcept {
    if (at_.data != data_at_last_wait_) {
      const std::uint32_t filled = at_.data - std::exchange(data_at_last_wait_, at_.data);
      claim_end_ = at_.data + std::clamp(filled, least_claimed, data_size_ / 4);
      if (claimed_ - at_.data > data_size_) claimed_ = at_.data;
    }
    for (int count = 0; count < lines_claimed_per_poll; ++count, claimed_ += line_size) {
      if (static_cast<std::int32_t>(claim_end_ - claimed_) <= 0) return false;
      claim_line(place_at(claimed_, line_size).start);
    }
    return true;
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
  static constexpr std::uint32_t least_claimed = 1024;
  static constexpr int lines_claimed_per_poll = 4;

  static void claim_line(const void* wanted) noexcept {
#if defined(__x86_64__)
    asm volatile("prefetchw (%0)" : : "r"(wanted));  // the builtin needs -mprfchw to mean it
#else
    __builtin_prefetch(wanted, 1);
#endif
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

  [[nodiscard]] bool fits(std::uint32_t data_end) const noexcept {
    return has_free_slot() && data_end - consumed_.data <= data_size_;
  }

  // Acquiring proves that the reader has left what it counts.
  bool has_room(std::uint32_t data_end) noexcept {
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
  std::uint32_t data_at_last_wait_ = 0;
  std::uint32_t claimed_ = 0;
  std::uint32_t claim_end_ = 0;
  bool is_silent_ = false;
};

class ring_reader : public ring_end {
 public:
  using ring_end::ring_end;

  /// Tells of the next packet without a look at the reader.
  struct next_packet {
    [[nodiscard]] bool has_come() const noexcept {
      return slot_state{state->load(std::memory_order_acquire)}.is_past(stamp);
    }

    const std::atomic<std::uint64_t>* state;
    std::uint32_t stamp;
  };

  [[nodiscard]] next_packet watch() const noexcept {
    return {&slot_at(at_.stamp).state, at_.stamp};
  }

  /// It may be only the closing of a slot.
  [[nodiscard]] bool has_packet() const noexcept { return watch().has_come(); }
  [[nodiscard]] std::uint32_t position() const noexcept { return at_.stamp; }

  /// Whether it has met an impossible size, which it never gets past.
  [[nodiscard]] bool is_damaged() const noexcept { return is_damaged_; }

  /// Shows `take(packets)` what has come, from up to `Slots` slots. That returns how many it has
  /// taken, which are freed. Returns the same.
  template <std::size_t Slots, class Take>
  [[gnu::always_inline]] std::size_t pop(Take take) {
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
  static constexpr std::size_t most_prefetched = 512;

  static std::uint64_t word_at(const std::byte* start) noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, start, sizeof word);
    return word;
  }

  /// Lists up to `most` packets, moves `at` past them, and returns how many.
  template <std::size_t Slots>
  [[gnu::always_inline]] std::size_t walk(ring_position& at, arrived_packet* packets,
                                          std::size_t most) noexcept {
    std::size_t count = 0;
    const std::uint32_t first_data = at.data;
    while (count < most) {
      const slot& next = slot_at(at.stamp);
      const slot_state seen{next.state.load(std::memory_order_acquire)};
      if (!seen.is_past(at.stamp)) break;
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

  bool is_damaged_ = false;
};

}  // namespace parley::detail::shm
