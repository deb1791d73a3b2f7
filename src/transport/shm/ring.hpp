#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "parley/component/bytes.hpp"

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
/// them. Its lower bytes are their sizes.
struct slot_state {
  static constexpr std::uint32_t closed = 4;
  static constexpr std::uint32_t stamps_per_slot = 8;

  /// The size of a packet whose payload lies in the data area. The slot has its real size instead.
  static constexpr std::size_t elsewhere = 0xff;

  [[nodiscard]] std::uint32_t stamp() const noexcept { return bits >> 32U; }
  [[nodiscard]] std::uint32_t count() const noexcept { return stamp() % closed; }
  [[nodiscard]] std::size_t size_of(std::uint32_t packet) const noexcept {
    return bits >> 8 * packet & 0xffU;
  }
  [[nodiscard]] bool is_past(std::uint32_t other) const noexcept {
    return static_cast<std::int32_t>(stamp() - other) > 0;
  }

  void add(std::size_t size) noexcept { bits += std::uint64_t{1} << 32U | size << 8 * count(); }
  void close() noexcept { bits |= std::uint64_t{closed} << 32U; }

  std::uint64_t bits = 0;
};

/// Up to three packets: each a header, and its payload in whole words.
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

/// Counts slots, in stamps, and bytes of the data area, since the ring was made. Both wrap.
struct position {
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
    std::uint32_t end;  // the next `position::data`
  };

  [[nodiscard]] slot& next_slot(std::uint32_t ahead = 0) const noexcept {
    return ring_->slots[(at_.stamp / slot_state::stamps_per_slot + ahead) % slot_count];
  }

  // A payload takes whole lines, and skips the rest of the area rather than wrap.
  [[nodiscard]] place next_place(std::size_t size) const noexcept {
    const auto length = static_cast<std::uint32_t>((size + line_size - 1) & ~(line_size - 1));
    const std::uint32_t offset = at_.data & (data_size_ - 1);
    auto* const area = reinterpret_cast<std::byte*>(ring_ + 1);
    if (offset + length <= data_size_) return {area + offset, at_.data + length};
    return {area, at_.data + (data_size_ - offset) + length};
  }

  ring* ring_;
  std::uint32_t data_size_;
  shm::position at_;
  std::uint32_t used_ = 0;  // of the slot
};

class ring_writer : public ring_end {
 public:
  using ring_end::ring_end;

  /// Whether a packet goes into a slot that is known to be free, so that `push_small` takes it.
  [[nodiscard]] bool is_easy(bytes_view payload) const noexcept {
    return payload.size() <= small_copy_limit && has_free_slots();
  }

  /// Starts to take the next slot's line from the reader, for a packet that may follow at once.
  void claim_next_slot() noexcept {
    claim_line(&next_slot());
    end_burst();
    is_silent_ = true;
  }

  /// The reader has answered, so it is not behind.
  void end_burst() noexcept { last_size_ = slot_state::elsewhere; }

  /// Whether nothing has been sent since the last claim.
  [[nodiscard]] bool is_silent() const noexcept { return is_silent_; }

  void push_small(std::uint64_t header, bytes_view payload) noexcept {
    push_small(header, payload.size(), [&](std::byte* to) { copy_few_bytes(to, payload); });
  }

  /// `fill(to)` writes the payload, of at most `packet_limit`. Returns false if there is no room.
  template <class Fill>
  bool try_push(std::uint64_t header, std::size_t size, Fill fill) noexcept {
    if (size <= small_copy_limit) {
      if (!has_room(at_.data)) return false;
      push_small(header, size, fill);
      return true;
    }
    const place target = next_place(size);
    if (!has_room(target.end)) return false;
    if (used_ != 0) close_slot();
    fill(target.start);
    at_.data = target.end;
    const std::array<std::uint64_t, 2> words{header, size};
    std::memcpy(next_slot().packets.data(), &words, sizeof words);
    state_.add(slot_state::elsewhere);
    end_burst();
    close_slot();
    if (size <= longest_claimed_payload) claim_next_place(size);
    return true;
  }

  bool try_push(std::uint64_t header, bytes_view payload) noexcept {
    return try_push(header, payload.size(), [&](std::byte* to) { copy_bytes(to, payload); });
  }

  [[nodiscard]] bool has_room_for_any() noexcept { return has_room(next_place(packet_limit).end); }

 private:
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

  // The next packet is probably as long, and its stamp would have to wait for these lines.
  void claim_next_place(std::size_t size) const noexcept {
    const std::byte* const start = next_place(size).start;
    for (std::size_t offset = 0; offset < size; offset += line_size) claim_line(start + offset);
  }

  // A slot stays open only from the third packet of one size on. If the next does not fit after
  // all, the reader must see the closing before it looks for that packet, which is one miss more.
  template <class Fill>
  [[gnu::always_inline]] void push_small(std::uint64_t header, std::size_t size,
                                         Fill fill) noexcept {
    const std::size_t room = slot::room_for(size);
    if (used_ + room > slot::room) [[unlikely]] {
      close_slot();
    }
    slot& next = next_slot();
    std::memcpy(next.packets.data() + used_, &header, sizeof header);
    fill(next.packets.data() + used_ + sizeof header);
    used_ += room;
    state_.add(size);
    repeats_ = std::exchange(last_size_, size) == size ? repeats_ + 1 : 0;
    if (repeats_ < 2 || used_ + room > slot::room || state_.count() == 3) return close_slot();
    next.state.store(state_.bits, std::memory_order_release);  // as below
  }

  [[gnu::always_inline]] void close_slot() noexcept {
    state_.close();
    // Shows the packets to the reader, who acquires the state.
    next_slot().state.store(state_.bits, std::memory_order_release);
    at_.stamp += slot_state::stamps_per_slot;
    state_ = {std::uint64_t{at_.stamp} << 32U};
    used_ = 0;
    if (!std::exchange(is_silent_, false)) claim_line(&next_slot(slots_claimed_ahead));
  }

  // A packet may close one slot and take the next.
  [[nodiscard]] bool has_free_slots() const noexcept {
    return at_.stamp - consumed_.stamp < (slot_count - 1) * slot_state::stamps_per_slot;
  }

  [[nodiscard]] bool fits(std::uint32_t data_end) const noexcept {
    return has_free_slots() && data_end - consumed_.data <= data_size_;
  }

  // Acquiring proves that the reader has left what it counts.
  bool has_room(std::uint32_t data_end) noexcept {
    if (fits(data_end)) return true;
    consumed_.stamp = ring_->consumed_stamp.load(std::memory_order_acquire);
    consumed_.data = ring_->consumed_data.load(std::memory_order_acquire);
    return fits(data_end);
  }

  shm::position consumed_;  // as last seen, so that the reader keeps that line in its cache
  slot_state state_;
  std::size_t last_size_ = slot_state::elsewhere;
  unsigned repeats_ = 0;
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

  enum class outcome { empty, popped, left, damaged };

  [[nodiscard]] next_packet watch() const noexcept { return {&next_slot().state, at_.stamp}; }

  /// It may be only the closing of a slot.
  [[nodiscard]] bool has_packet() const noexcept { return watch().has_come(); }
  [[nodiscard]] std::uint32_t position() const noexcept { return at_.stamp; }

  /// Shows the next packet to `take(header, payload)`, and frees it unless that returns false. A
  /// ring that is `damaged`, by an impossible size, stays so.
  template <class Take>
  [[gnu::always_inline]] outcome pop(Take take) {
    slot_state seen{next_slot().state.load(std::memory_order_acquire)};
    if (!seen.is_past(at_.stamp)) return outcome::empty;
    if (seen.stamp() == at_.stamp + slot_state::closed) [[unlikely]] {
      leave_slot();
      seen = {next_slot().state.load(std::memory_order_acquire)};
      if (!seen.is_past(at_.stamp)) return outcome::empty;
    }
    const std::byte* const start = next_slot().packets.data() + used_;
    const std::size_t size = seen.size_of(at_.stamp % slot_state::closed);
    const std::size_t end = used_ + slot::room_for(size);
    if (end <= slot::room) [[likely]] {
      if (!take(word_at(start), bytes_view{start + slot::header_size, size})) return outcome::left;
      used_ = static_cast<std::uint32_t>(end);
    } else {
      if (used_ != 0 || size != slot_state::elsewhere) return outcome::damaged;
      const std::size_t length = word_at(start + slot::header_size);
      if (length > packet_limit) return outcome::damaged;
      const place source = next_place(length);
      if (!take(word_at(start), bytes_view{source.start, length})) return outcome::left;
      ring_->consumed_data.store(at_.data = source.end, std::memory_order_release);
    }
    if (seen.stamp() == ++at_.stamp + slot_state::closed) leave_slot();
    return outcome::popped;
  }

 private:
  static std::uint64_t word_at(const std::byte* start) noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, start, sizeof word);
    return word;
  }

  // Releasing lets the writer fill it again.
  void leave_slot() noexcept {
    at_.stamp = (at_.stamp | (slot_state::stamps_per_slot - 1)) + 1;
    used_ = 0;
    ring_->consumed_stamp.store(at_.stamp, std::memory_order_release);
  }
};

}  // namespace parley::detail::shm
