#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "parley/component/bytes.hpp"
#include "parley/detail/window_core.hpp"

// A strided access is done in pieces. Each piece lists its own places in the target's part, so a
// target keeps nothing between two pieces, however large the layout is.
namespace parley::detail {

/// `count` blocks of `length` bytes, `stride` apart from `offset` on. It travels as it is.
struct segment {
  [[nodiscard]] std::size_t bytes() const noexcept { return std::size_t{length} * count; }

  std::int64_t offset;
  std::int32_t stride;
  std::uint16_t length;
  std::uint16_t count;
};

/// A run is cut only at a multiple of this, so that no element or pair is split.
inline constexpr std::size_t widest_element = 16;

constexpr std::size_t in_whole_elements(std::size_t bytes) noexcept {
  return bytes / widest_element * widest_element;
}

/// Such a multiple, which a `segment` can hold.
inline constexpr std::size_t largest_piece = (std::size_t{64} << 10U) - 64;

/// Replaces `found` with the segments of `shape` from `position` on, and returns their bytes: at
/// most `left`, and with the segments themselves at most `room`, which is at most `largest_piece`.
std::size_t cut_piece(const layout& shape, std::size_t position, std::size_t left, std::size_t room,
                      std::vector<segment>& found);

/// Copies between the blocks of `each`, whose first is at `first`, and bytes in a row.
void gather_blocks(const segment& each, const std::byte* first, std::byte* packed) noexcept;
void scatter_blocks(const segment& each, std::byte* first, const std::byte* packed) noexcept;

/// How many runs the first `bytes` of `shape` have. Null is one run.
std::size_t runs_in(const layout* shape, std::size_t bytes);

/// The run of the target from `position` on: its offset from that of the access, and its bytes.
std::pair<std::int64_t, std::size_t> target_run_at(const access& wanted,
                                                   std::size_t position) noexcept;

/// The offset of the lowest byte of an access, and how far that is from behind the highest.
std::pair<std::size_t, std::size_t> span_of(const access& wanted);

/// `origin` may be null, and the sum may wrap around.
template <class Byte>
Byte* displaced(Byte* origin, std::int64_t offset) noexcept {
  return reinterpret_cast<Byte*>(reinterpret_cast<std::uintptr_t>(origin) +
                                 static_cast<std::uintptr_t>(offset));
}

inline const_buffer_view source_of(const access& wanted) noexcept {
  return {wanted.source, wanted.bytes, wanted.source_shape};
}

inline buffer_view result_of(const access& wanted) noexcept {
  return {wanted.result, wanted.bytes, wanted.result_shape};
}

}  // namespace parley::detail
