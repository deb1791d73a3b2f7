#pragma once

#include <algorithm>
#include <cstdint>

#include "collective/parts.hpp"

namespace parley::detail {

/// The bytes that a round moves of a buffer, or of each of its parts.
struct piece {
  /// How many they are, of `size` in all.
  [[nodiscard]] std::size_t share_of(std::size_t size) const noexcept {
    return std::min(length, size - std::min(offset, size));
  }

  /// Those bytes, unless it is strided.
  template <class Byte>
  [[nodiscard]] std::span<Byte> piece_of(std::span<Byte> part) const noexcept {
    return {part.data() + std::min(offset, part.size()), share_of(part.size())};
  }

  std::size_t offset = 0;
  std::size_t length = SIZE_MAX;
};

/// How far a round has come, and what it has found.
struct round_progress {
  void fail(errc cause) noexcept {
    if (!has_failed()) failure = cause;
  }
  [[nodiscard]] bool has_failed() const noexcept { return failure != errc{}; }

  int next = 0;  ///< The source that it reads next.
  bool has_begun = false;
  errc failure{};     ///< Once it is set, the round touches no buffer and posts only that fact.
  int odd_peer = -1;  ///< One whose part had `odd_size` bytes, which is not the size of its room.
  std::size_t odd_size = 0;
  std::uint64_t left_out = 0;      ///< A bit for each source whose part was too large for a post.
  const std::byte* sum = nullptr;  ///< Of the operands so far.
};

/// One rank's share of a round in a `shared_area`: it may post once, and then reads the posts of a
/// range of ranks in their order. All ranks of the group go through the same rounds.
struct shared_round : piece, round_progress {
  [[gnu::always_inline]] shared_round(const input_parts& given, const output_parts& rooms) noexcept
      : in(given), out(rooms) {}

  void reads(int first, int behind_last) noexcept {
    next = first;
    end = behind_last;
  }
  [[nodiscard]] bool reads(int rank) const noexcept { return next <= rank && rank < end; }

  input_parts in;                ///< For each reader.
  output_parts out;              ///< For each source.
  fold_function fold = nullptr;  ///< If set, what it reads is combined into this rank's `out`.
  attachment* fold_state = nullptr;
  std::size_t longest_posted = SIZE_MAX;
  int end = 0;
  int tag = 0;
  bool posts = false;
  bool is_parted = false;    ///< A post has a part for each reader.
  bool is_sliced = false;    ///< Likewise, but they are equal, and it is all of `in` as it lies.
  bool rereads_own = false;  ///< The fold overwrites this rank's operand, so it takes the post's.
};

}  // namespace parley::detail
