#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "parley/component/bytes.hpp"

// A queue of packets from one process to another, in memory that both map. A small packet is one
// cache line, which holds its ready flag too, and neither side uses a locked instruction.
namespace parley::detail::shm {

inline constexpr std::size_t line_size = 64;
inline constexpr std::size_t apart = 2 * line_size;  // CPUs prefetch lines in pairs
inline constexpr std::uint32_t slot_count = 256;
inline constexpr std::size_t packet_limit = std::size_t{16} << 10U;
inline constexpr std::size_t least_data_size = 4 * packet_limit;

struct alignas(line_size) slot {
  std::atomic<std::uint32_t> stamp;  ///< The packet's number, from 1. It is written last.
  std::uint32_t size;
  std::uint64_t header;
  std::array<std::byte, small_copy_limit> payload;  ///< A longer one lies in the data area.
};
static_assert(sizeof(slot) == line_size);

/// Counts slots, and bytes of the data area, since the ring was made. Both wrap.
struct position {
  std::uint32_t slots = 0;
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
  alignas(apart) std::atomic<std::uint32_t> consumed_slots;
  std::atomic<std::uint32_t> consumed_data;
  sleep_flag reader_sleeps;
  sleep_flag writer_sleeps;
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

  [[nodiscard]] slot& next_slot() const noexcept { return ring_->slots[at_.slots % slot_count]; }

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
  position at_;
};

class ring_writer : public ring_end {
 public:
  using ring_end::ring_end;

  /// Whether a packet goes into a slot that is known to be free, so that `push_small` takes it.
  [[nodiscard]] bool is_easy(bytes_view payload) const noexcept {
    return payload.size() <= small_copy_limit && at_.slots - consumed_.slots < slot_count;
  }

  /// Starts to take the next slot's line from the reader, for a packet that may follow at once.
  void claim_next_slot() noexcept {
    claim_line(&next_slot());
    is_silent_ = true;
  }

  /// Whether nothing has been sent since the last claim.
  [[nodiscard]] bool is_silent() const noexcept { return is_silent_; }

  void push_small(std::uint64_t header, bytes_view payload) noexcept {
    slot& next = next_slot();
    copy_few_bytes(next.payload.data(), payload);
    publish(next, header, payload.size());
  }

  /// `payload` is at most `packet_limit` long. Returns false if there is no room.
  bool try_push(std::uint64_t header, bytes_view payload) noexcept {
    if (payload.size() <= small_copy_limit) {
      if (!has_room(at_.data)) return false;
      push_small(header, payload);
      return true;
    }
    const place target = next_place(payload.size());
    if (!has_room(target.end)) return false;
    std::memcpy(target.start, payload.data(), payload.size());
    at_.data = target.end;
    publish(next_slot(), header, payload.size());
    if (payload.size() <= longest_claimed_payload) claim_next_place(payload.size());
    return true;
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

  void publish(slot& next, std::uint64_t header, std::size_t size) noexcept {
    next.size = static_cast<std::uint32_t>(size);
    next.header = header;
    // Shows the packet to the reader, who acquires the stamp.
    next.stamp.store(++at_.slots, std::memory_order_release);
    if (std::exchange(is_silent_, false)) return;
    claim_line(&ring_->slots[(at_.slots + slots_claimed_ahead) % slot_count]);
  }

  [[nodiscard]] bool fits(std::uint32_t data_end) const noexcept {
    return at_.slots - consumed_.slots < slot_count && data_end - consumed_.data <= data_size_;
  }

  // Acquiring proves that the reader has left what it counts.
  bool has_room(std::uint32_t data_end) noexcept {
    if (fits(data_end)) return true;
    consumed_.slots = ring_->consumed_slots.load(std::memory_order_acquire);
    consumed_.data = ring_->consumed_data.load(std::memory_order_acquire);
    return fits(data_end);
  }

  position consumed_;  // as last seen, so that the reader keeps that line in its cache
  bool is_silent_ = false;
};

class ring_reader : public ring_end {
 public:
  using ring_end::ring_end;

  /// Tells of the next packet without a look at the reader.
  struct next_packet {
    [[nodiscard]] bool has_come() const noexcept {
      return stamp->load(std::memory_order_acquire) == number;
    }

    const std::atomic<std::uint32_t>* stamp;
    std::uint32_t number;
  };

  [[nodiscard]] next_packet watch() const noexcept { return {&next_slot().stamp, at_.slots + 1}; }
  [[nodiscard]] bool has_packet() const noexcept { return watch().has_come(); }
  [[nodiscard]] std::uint32_t slots_taken() const noexcept { return at_.slots; }

  /// After `has_packet`, shows the packet to `take(header, payload)` and frees it. Returns false,
  /// for ever, if its size is impossible.
  template <class Take>
  bool pop(Take take) {
    const slot& next = next_slot();
    const std::size_t size = next.size;
    if (size <= small_copy_limit) [[likely]] {
      take(next.header, bytes_view{next.payload.data(), size});
    } else {
      if (size > packet_limit) return false;
      const place source = next_place(size);
      take(next.header, bytes_view{source.start, size});
      ring_->consumed_data.store(at_.data = source.end, std::memory_order_release);
    }
    ring_->consumed_slots.store(++at_.slots, std::memory_order_release);
    return true;
  }
};

}  // namespace parley::detail::shm
