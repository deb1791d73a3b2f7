#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "parley/component/transport.hpp"

// A queue of packets from one process to another, in memory that both map. A small packet lies in
// one cache line, which holds its ready flag too, and in a burst it shares that line with others.
// Neither side uses a locked instruction.
namespace parley::detail::shm {

inline constexpr std::size_t line_size = 64;
inline constexpr std::size_t apart = 2 * line_size;  // CPUs prefetch lines in pairs
inline constexpr std::size_t ring_page = 4096;       // and never beyond such a page
inline constexpr std::uint32_t slot_count = 256;
inline constexpr std::size_t packet_limit = std::size_t{16} << 10U;
inline constexpr std::size_t least_data_size = 4 * packet_limit;

// A line is written soonest once it has left its reader's own cache, which takes a large area. But
// pages are costly to fault in, so a ring keeps to the start of its area until it has carried much.
inline constexpr std::size_t first_data_size = 4 * least_data_size;
inline constexpr std::size_t largest_data_size = 8 * first_data_size;
inline constexpr std::uint64_t growth_point = 4 * largest_data_size;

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

struct ring_position {
  std::uint32_t stamp = 0;  ///< Of the last packet, or of the slot after a closed one. It wraps.
  std::uint64_t data = 0;   ///< The bytes of the data area since the ring was made.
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

/// See `reply_slot`.
struct alignas(apart) reply_lines {
  static constexpr std::size_t limit = 240;

  std::atomic<std::uint64_t> state;  ///< It is written last.
  std::uint64_t header;
  std::array<std::byte, limit> payload;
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
struct alignas(ring_page) ring {
  alignas(apart) std::atomic<std::uint32_t> consumed_stamp;
  std::atomic<std::uint64_t> consumed_data;
  sleep_flag reader_sleeps;
  sleep_flag writer_sleeps;
  alignas(apart) std::atomic<bool> writer_has_board;
  alignas(apart) joint_copy copy;
  reply_lines replies;  ///< For both directions, in the ring of the lower rank.
  alignas(apart) std::array<slot, slot_count> slots;
};

/// What both ends know. Each derives the place of a payload from the sizes before it.
class ring_end {
 public:
  /// `data_size` is a power of two, from `least_data_size` to `largest_data_size`.
  ring_end(ring& shared, std::size_t data_size) noexcept : ring_(&shared), data_size_(data_size) {}

  [[nodiscard]] ring& shared() const noexcept { return *ring_; }

 protected:
  static constexpr std::size_t shortest_on_its_page = 1024;

  struct place {
    std::byte* start;
    std::uint64_t end;  // the next `ring_position::data`
  };

  static std::uint32_t next_slot_after(std::uint32_t stamp) noexcept {
    return (stamp | (slot_state::stamps_per_slot - 1)) + 1;
  }

  [[nodiscard]] slot& slot_at(std::uint32_t stamp, std::uint32_t ahead = 0) const noexcept {
    return ring_->slots[(stamp / slot_state::stamps_per_slot + ahead) % slot_count];
  }

  [[nodiscard]] std::byte* area() const noexcept { return reinterpret_cast<std::byte*>(ring_ + 1); }

  /// How much of the area the lap with that position uses.
  [[nodiscard]] std::size_t lap_at(std::uint64_t data) const noexcept {
    return data < growth_point ? std::min(data_size_, first_data_size) : data_size_;
  }

  // A payload takes whole lines, and skips the rest of a lap rather than wrap. Where there is room
  // a long one starts a page, or its reader's prefetcher would take the next one's lines.
  [[nodiscard]] place place_at(std::uint64_t data, std::size_t size) const noexcept {
    const std::size_t lap = lap_at(data);
    const std::size_t length = (size + line_size - 1) & ~(line_size - 1);
    if (size >= shortest_on_its_page && lap > first_data_size) {
      data = (data + ring_page - 1) & ~(ring_page - 1);
    }
    const std::size_t offset = data & (lap - 1);
    if (offset + length <= lap) return {area() + offset, data + length};
    return {area(), data + (lap - offset) + length};
  }

  ring* ring_;
  std::size_t data_size_;
  ring_position at_;
};

}  // namespace parley::detail::shm
