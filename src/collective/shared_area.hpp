#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "base/shared_file.hpp"
#include "collective/shared_round.hpp"

namespace parley::detail {

/// Memory that all ranks of a group map. Each has a ring there that it alone writes and all others
/// read, so data for many ranks is copied in once, and an operand is combined where it lies.
class shared_area {
 public:
  static constexpr int most_ranks = 64;  ///< A word has a bit for each.
  static constexpr std::size_t post_limit = std::size_t{128} << 10U;

  /// The same for each part of a post that has one for each of so many ranks.
  static constexpr std::size_t part_limit(int ranks) noexcept {
    return post_limit >> std::bit_width(static_cast<unsigned>(ranks) - 1);
  }

  /// A longer post or part of that round is left out.
  static constexpr std::size_t limit_in(const shared_round& round, int ranks) noexcept {
    return std::min(round.longest_posted, round.is_parted ? part_limit(ranks) : post_limit);
  }

  /// Throws `std::system_error`.
  static descriptor make_file(int ranks);

  /// Null if the process has too many areas. Throws `std::system_error`.
  static std::unique_ptr<shared_area> map(const descriptor& file, int rank, int ranks);
  ~shared_area();

  /// Does what can be done of the current round, and says whether that has ended. It is defined in
  /// shared_steps.hpp.
  [[nodiscard]] bool advance(shared_round& round) noexcept;

  /// After it could not: whether another try is worth it.
  [[nodiscard]] bool may_advance() const noexcept {
    const slot& next = rings_[awaited_].slots[round_ % slot_count];
    return awaited_stamp_ == 0 || next.stamp.load(std::memory_order_relaxed) == awaited_stamp_;
  }

  /// Notes that this rank waits in the round on that CPU, and says whether all others that were
  /// last seen there do so too. It is only a hint.
  bool is_last_on(int cpu) noexcept;

  /// The rank without which it could not end.
  [[nodiscard]] int awaited() const noexcept { return awaited_; }

  /// That rank takes no more rounds, so one that reads it fails.
  void give_up_on(int rank, errc cause) noexcept {
    gone_ |= bit_of(rank);
    cause_of_going_ = cause;
  }

  // As in a ring of transport/shm, no fence stands between a post and the look at the sleepers. So
  // a rank can be missed just as it asks, and must then sleep only briefly.

  /// Asks `rank` for a wake-up when it posts or ends a round. False if this rank had asked already.
  bool ask_for_wake_up(int rank) noexcept;
  void withdraw_wake_up(int rank) noexcept;

  /// A bit for each rank to which this one owes a wake-up.
  std::uint64_t take_sleepers() noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    std::atomic<std::uint64_t>& sleepers = rings_[rank_].sleepers;
    if (sleepers.load(std::memory_order_relaxed) == 0) return 0;
    return sleepers.exchange(0, std::memory_order_relaxed);
  }

  static constexpr std::uint64_t bit_of(int rank) noexcept {
    return std::uint64_t{1} << static_cast<unsigned>(rank);
  }

 private:
  static constexpr std::size_t line_size = 64;
  static constexpr std::size_t apart = 2 * line_size;  // CPUs prefetch lines in pairs
  static constexpr std::uint64_t slot_count = 128;

  /// Where some bytes lie, from the start of their ring.
  struct extent {
    std::uint64_t size : 44;
    std::uint64_t offset : 20;
  };

  /// The offsets that stand for no bytes.
  enum absence : std::uint8_t { failed, too_large };

  // A post with parts has an extent for each rank, and then the parts. Each begins on a line.
  static constexpr std::size_t data_size = 2 * (post_limit + most_ranks * sizeof(extent));

  struct alignas(line_size) slot {
    std::atomic<std::uint64_t> stamp;  ///< Its round and the hash of its tag. It is written last.
    extent contents;
    std::array<std::byte, small_copy_limit> payload;  ///< A longer one lies in `ring::data`.
  };

  /// It begins as zeros.
  struct ring {
    alignas(apart) std::atomic<std::uint64_t> rounds_ended;
    std::atomic<std::uint64_t> waits_in;  ///< One more than the round,
    std::atomic<int> cpu;                 ///< and where.
    alignas(apart) std::atomic<std::uint64_t> sleepers;
    alignas(apart) std::array<slot, slot_count> slots;
    alignas(apart) std::array<std::byte, data_size> data;
  };

  shared_area(const descriptor& file, int rank, int ranks);

  [[nodiscard]] std::uint64_t stamp_for(int tag) const noexcept {
    return (round_ + 1) << 16U | static_cast<unsigned>(tag) >> 15U;
  }

  bool begin(shared_round& round) noexcept;
  bool post(const shared_round& round) noexcept;
  [[nodiscard]] std::size_t room_for_parts(const shared_round& round) const noexcept;
  void write_parts(const shared_round& round, std::byte* start) const noexcept;
  [[nodiscard]] extent extent_of(const std::byte* start, std::size_t size) const noexcept;

  /// Null if the readers have yet to free the slot, or so many bytes.
  std::byte* take_room(std::size_t bytes) noexcept;
  [[nodiscard]] bool fits(std::uint64_t end) const noexcept;
  [[gnu::noinline]] void find_slowest_reader() noexcept;
  [[gnu::cold]] void populate_data() noexcept;

  void read(shared_round& round, const ring& source, extent contents) const noexcept;
  void combine(shared_round& round, const std::byte* operand) const noexcept;
  void end(const shared_round& round) noexcept;

  shared_mapping memory_;
  ring* rings_;
  int rank_;
  int ranks_;
  int awaited_ = 0;
  std::uint64_t awaited_stamp_ = 0;  // zero if it waits for room
  bool has_used_data_ = false;
  errc cause_of_going_{};
  std::uint64_t gone_ = 0;
  std::uint64_t round_ = 0;
  std::uint64_t ended_by_all_ = 0;  // as last seen, so that the others keep those lines
  std::uint64_t written_ = 0;       // bytes of `data`, since the area was made
  std::size_t write_offset_ = 0;    // that, modulo `data_size`
  std::array<std::uint64_t, slot_count> written_before_{};  // each of the latest rounds
};

}  // namespace parley::detail
