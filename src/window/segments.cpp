#include "window/segments.hpp"

#include <algorithm>
#include <utility>

namespace parley::detail {
namespace {

/// Collects runs until the piece is full.
class piece_cutter {
 public:
  piece_cutter(std::size_t room, std::vector<segment>& found) : room_(room), found_(found) {}

  void add(std::int64_t offset, std::size_t length, std::size_t count, std::int64_t stride) {
    if (count > 1 && std::in_range<std::int32_t>(stride)) {
      return add_segment(offset, length, count, static_cast<std::int32_t>(stride));
    }
    for (; count > 0 && !is_full; --count, offset += count > 0 ? stride : 0) {
      if (!extend_last(offset, length)) add_segment(offset, length, 1, 0);
    }
  }

  std::size_t bytes = 0;
  bool is_full = false;

 private:
  // Any two runs of one length make a segment, which halves the list for an irregular layout.
  bool extend_last(std::int64_t offset, std::size_t length) {
    if (found_.empty() || found_.back().length != length || length > room_) return false;
    segment& last = found_.back();
    const std::int64_t distance = offset - last.offset;
    if (last.count == 1 && std::in_range<std::int32_t>(distance)) {
      last.stride = static_cast<std::int32_t>(distance);
    }
    if (distance != std::int64_t{last.stride} * last.count) return false;
    ++last.count;
    take(length);
    return true;
  }

  void add_segment(std::int64_t offset, std::size_t length, std::size_t count,
                   std::int32_t stride) {
    is_full = is_full || room_ < sizeof(segment) + widest_element;
    if (is_full) return;
    room_ -= sizeof(segment);
    if (length > room_) {
      is_full = true;
      length = in_whole_elements(room_);
      count = 1;
    } else if (count > room_ / length) {
      is_full = true;
      count = room_ / length;
    }
    found_.push_back(
        {offset, stride, static_cast<std::uint16_t>(length), static_cast<std::uint16_t>(count)});
    take(length * count);
  }

  void take(std::size_t more) noexcept {
    room_ -= more;
    bytes += more;
  }

  std::size_t room_;
  std::vector<segment>& found_;
};

template <std::size_t Length>
void copy_blocks_of(std::byte* to, std::ptrdiff_t to_stride, const std::byte* from,
                    std::ptrdiff_t from_stride, std::ptrdiff_t count) noexcept {
#pragma GCC unroll 4
  for (std::ptrdiff_t index = 0; index < count; ++index) {
    std::memcpy(to + index * to_stride, from + index * from_stride, Length);
  }
}

void copy_blocks(std::byte* to, std::ptrdiff_t to_stride, const std::byte* from,
                 std::ptrdiff_t from_stride, const segment each) noexcept {
  switch (each.length) {
    case 4: return copy_blocks_of<4>(to, to_stride, from, from_stride, each.count);
    case 8: return copy_blocks_of<8>(to, to_stride, from, from_stride, each.count);
    case 16: return copy_blocks_of<16>(to, to_stride, from, from_stride, each.count);
    default: break;
  }
  for (std::ptrdiff_t index = 0; index < each.count; ++index) {
    copy_bytes(to + index * to_stride, {from + index * from_stride, each.length});
  }
}

}  // namespace

std::size_t cut_piece(const layout& shape, std::size_t position, std::size_t left, std::size_t room,
                      std::vector<segment>& found) {
  found.clear();
  piece_cutter cutter(room, found);
  const std::size_t most = std::min(left, in_whole_elements(room - sizeof(segment)));
  shape.for_each_run(position, most,
                     [&cutter](std::int64_t offset, std::size_t bytes, std::size_t count,
                               std::int64_t stride) { cutter.add(offset, bytes, count, stride); });
  return cutter.bytes;
}

void gather_blocks(const segment& each, const std::byte* first, std::byte* packed) noexcept {
  copy_blocks(packed, each.length, first, each.stride, each);
}

void scatter_blocks(const segment& each, std::byte* first, const std::byte* packed) noexcept {
  copy_blocks(first, each.stride, packed, each.length, each);
}

std::size_t runs_in(const layout* shape, std::size_t bytes) {
  if (shape == nullptr) return 1;
  std::size_t runs = 0;
  shape->for_each_run(0, bytes,
                      [&runs](std::int64_t /*offset*/, std::size_t /*bytes*/, std::size_t count,
                              std::int64_t /*stride*/) { runs += count; });
  return runs;
}

std::pair<std::int64_t, std::size_t> target_run_at(const access& wanted,
                                                   std::size_t position) noexcept {
  const std::size_t left = wanted.bytes - position;
  if (wanted.target_shape == nullptr) return {static_cast<std::int64_t>(position), left};
  const auto [lower, upper] = wanted.target_shape->run_at(position);
  return {lower, std::min(left, static_cast<std::size_t>(upper - lower))};
}

std::pair<std::size_t, std::size_t> span_of(const access& wanted) {
  if (wanted.target_shape == nullptr) return {wanted.offset, wanted.bytes};
  const auto [lower, upper] = wanted.target_shape->bounds_of(wanted.bytes);
  return {wanted.offset + static_cast<std::size_t>(lower),
          static_cast<std::size_t>(upper) - static_cast<std::size_t>(lower)};
}

}  // namespace parley::detail
