// Running the loops of a layout.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "parley/component/bytes.hpp"
#include "parley/layout.hpp"

namespace parley::detail {
namespace {

// Addresses are numbers here, since an origin may be null with offsets that are addresses.
using memory_address = std::uintptr_t;

/// Calls `copy_all(copy)` with the quickest `copy(to, from)` for runs of `size` bytes.
template <class CopyAll>
[[gnu::always_inline]] inline void with_copy_for(std::size_t size, CopyAll copy_all) noexcept {
  const auto exactly = [&]<std::size_t Size>() {
    copy_all([](std::byte* to, const std::byte* from) { std::memcpy(to, from, Size); });
  };
  const auto by_both_ends = [&]<std::size_t Half>() {
    copy_all([last = size - Half](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, Half);
      std::memcpy(to + last, from + last, Half);
    });
  };
  if (size == 8) return exactly.template operator()<8>();
  if (size == 4) return exactly.template operator()<4>();
  if (size == 16) return exactly.template operator()<16>();
  if (size == 1) return exactly.template operator()<1>();
  if (size < 4) return by_both_ends.template operator()<2>();
  if (size < 8) return by_both_ends.template operator()<4>();
  if (size < 16) return by_both_ends.template operator()<8>();
  if (size <= 32) return by_both_ends.template operator()<16>();
  if (size <= 64) return by_both_ends.template operator()<32>();
  if (size <= 128) return by_both_ends.template operator()<64>();
  copy_all([size](std::byte* to, const std::byte* from) { copy_long(to, from, size); });
}

/// Copies between memory and a message, in whatever order is quickest. `packed` is an address.
template <bool Packs>
struct run_copier {
  static constexpr bool keeps_order = false;

  template <class Copy>
  static void move(Copy copy, memory_address place, std::size_t packed) noexcept {
    copy(reinterpret_cast<std::byte*>(Packs ? packed : place),
         reinterpret_cast<const std::byte*>(Packs ? place : packed));
  }

  static void run(memory_address place, std::size_t size, std::size_t packed) noexcept {
    move(
        [size](std::byte* to, const std::byte* from) {
          copy_bytes(to, {from, size});
        },
        place, packed);
  }

  [[gnu::noinline]] static void runs(memory_address place, std::int64_t stride, std::size_t count,
                                     std::size_t size, std::size_t packed,
                                     std::size_t step) noexcept {
    with_copy_for(size, [=](auto copy) mutable {
#pragma GCC unroll 4
      for (; count > 0; --count, place += stride, packed += step) move(copy, place, packed);
    });
  }

  [[gnu::noinline]] static void equal_pieces(memory_address place,
                                             std::span<const layout::piece> pieces,
                                             std::size_t size, std::size_t packed) noexcept {
    with_copy_for(size, [=](auto copy) mutable {
      for (const layout::piece& each : pieces) {
        move(copy, place + each.offset, packed);
        packed += size;
      }
    });
  }
};

struct run_lister {
  static constexpr bool keeps_order = true;

  void run(memory_address place, std::size_t size, std::size_t /*packed*/) const {
    visit(static_cast<std::int64_t>(place), size, 1, 0);
  }

  void runs(memory_address place, std::int64_t stride, std::size_t count, std::size_t size,
            std::size_t /*packed*/, std::size_t /*step*/) const {
    visit(static_cast<std::int64_t>(place), size, count, stride);
  }

  void equal_pieces(memory_address place, std::span<const layout::piece> pieces, std::size_t size,
                    std::size_t packed) const {
    for (const layout::piece& each : pieces) run(place + each.offset, size, packed);
  }

  const layout::run_visitor& visit;
};

/// The part of a body that holds `position`, and the position at which that part starts.
template <class Part>
std::pair<const Part*, std::size_t> part_at(const Part* first, std::size_t parts,
                                            std::size_t position) noexcept {
  if (position < first->end) return {first, 0};
  const Part* const found =
      std::ranges::upper_bound(first, first + parts, position, {}, &Part::end);
  return {found, found[-1].end};
}

}  // namespace

/// Shows a stretch of a message to a mover, as runs. `packed` counts along with the position.
template <class Mover>
class layout_walk {
 public:
  static void over(const layout& shape, Mover mover, memory_address origin, std::size_t position,
                   std::size_t bytes, std::size_t packed) {
    if (bytes == 0) return;
    layout_walk(shape, mover).part_of_loop(shape.items_, origin, position, bytes, packed);
  }

 private:
  using loop = layout::loop;

  // Going down a column of so many bodies keeps their cache lines until the next column.
  static constexpr std::size_t bodies_per_block = 64;
  static constexpr std::size_t most_columns = 16;
  static constexpr std::int64_t cache_line = 64;

  layout_walk(const layout& shape, Mover mover)
      : loops_(shape.loops_.data()), pieces_(shape.pieces_.data()), mover_(mover) {}

  void part_of_loop(const loop& each, memory_address place, std::size_t position, std::size_t bytes,
                    std::size_t packed) const {
    if (each.kind == loop::body::run && std::cmp_equal(each.stride, each.size)) {
      return mover_.run(place + each.offset + position, bytes, packed);
    }
    place += each.offset + position / each.size * each.stride;
    if (const std::size_t within = position % each.size; within != 0) {
      const std::size_t size = std::min(bytes, each.size - within);
      part_of_body(each, place, within, size, packed);
      place += each.stride;
      packed += size;
      bytes -= size;
    }
    const std::size_t count = bytes / each.size;
    if (count != 0) bodies(each, place, count, packed);
    if (const std::size_t rest = bytes % each.size; rest != 0) {
      part_of_body(each, place + count * each.stride, 0, rest, packed + count * each.size);
    }
  }

  void part_of_body(const loop& each, memory_address place, std::size_t position, std::size_t bytes,
                    std::size_t packed) const {
    const auto over_parts = [&](const auto* first, auto take) {
      auto [part, start] = part_at(first, each.parts, position);
      for (; bytes != 0; start = part++->end) {
        const std::size_t size = std::min(bytes, part->end - position);
        take(*part, position - start, size);
        position += size;
        packed += size;
        bytes -= size;
      }
    };
    if (each.kind == loop::body::run) return mover_.run(place + position, bytes, packed);
    if (each.kind == loop::body::loops) {
      return over_parts(loops_ + each.first, [&](const loop& part, auto within, auto size) {
        part_of_loop(part, place, within, size, packed);
      });
    }
    if (each.kind == loop::body::equal_pieces) {
      const std::size_t size = pieces_[each.first].end;
      const std::size_t first = (position + size - 1) / size;
      const std::size_t last = (position + bytes) / size;
      if (first < last) {
        const std::size_t head = first * size - position;
        const std::size_t done = last * size - position;
        if (head != 0) part_of_body(each, place, position, head, packed);
        mover_.equal_pieces(place, {pieces_ + each.first + first, last - first}, size,
                            packed + head);
        if (done == bytes) return;
        position += done;
        packed += done;
        bytes -= done;
      }
    }
    over_parts(pieces_ + each.first, [&](const layout::piece& part, auto within, auto size) {
      mover_.run(place + part.offset + within, size, packed);
    });
  }

  /// `count` whole bodies, the first of which is at `place`.
  void bodies(const loop& each, memory_address place, std::size_t count, std::size_t packed) const {
    if (each.kind == loop::body::run) {
      return mover_.runs(place, each.stride, count, each.size, packed, each.size);
    }
    if (!Mover::keeps_order && count >= 4 && is_quicker_by_columns(each)) {
      for (std::size_t done = 0; done < count; done += bodies_per_block) {
        columns(each, place + done * each.stride, std::min(count - done, bodies_per_block),
                packed + done * each.size);
      }
      return;
    }
    for (; count > 0; --count, place += each.stride, packed += each.size) {
      if (each.kind != loop::body::loops) {
        part_of_body(each, place, 0, each.size, packed);
        continue;
      }
      std::size_t start = 0;
      for (const loop& part : std::span(loops_ + each.first, each.parts)) {
        bodies(part, place + part.offset, part.count, packed + std::exchange(start, part.end));
      }
    }
  }

  // As in an array of structures, where a column has one size, and in a transposition, where it
  // shares cache lines.
  [[nodiscard]] bool is_quicker_by_columns(const loop& each) const noexcept {
    if (each.kind != loop::body::loops) return each.parts <= most_columns;
    const loop& inner = loops_[each.first];
    return each.parts == 1 && inner.kind == loop::body::run &&
           (inner.count <= 4 ||
            (std::abs(each.stride) <= cache_line / 4 && std::abs(inner.stride) > cache_line));
  }

  void columns(const loop& each, memory_address place, std::size_t count,
               std::size_t packed) const {
    if (each.kind != loop::body::loops) {
      std::size_t start = 0;
      for (const auto [offset, end] : std::span(pieces_ + each.first, each.parts)) {
        mover_.runs(place + offset, each.stride, count, end - start, packed + start, each.size);
        start = end;
      }
      return;
    }
    // More streams than these would evict each other where their distance is a power of two.
    constexpr std::size_t streams = 8;
    const loop& inner = loops_[each.first];
    const std::size_t width = inner.count <= 4 ? count : streams;
    for (std::size_t done = 0; done < count; done += width) {
      for (std::size_t row = 0; row < inner.count; ++row) {
        mover_.runs(place + done * each.stride + inner.offset + row * inner.stride, each.stride,
                    std::min(width, count - done), inner.size,
                    packed + done * each.size + row * inner.size, each.size);
      }
    }
  }

  const loop* loops_;
  const layout::piece* pieces_;
  Mover mover_;
};

void layout::pack(const std::byte* origin, std::size_t position, writable_bytes to) const noexcept {
  layout_walk<run_copier<true>>::over(*this, {}, reinterpret_cast<memory_address>(origin), position,
                                      to.size(), reinterpret_cast<memory_address>(to.data()));
}

void layout::unpack(std::byte* origin, std::size_t position, bytes_view from) const noexcept {
  layout_walk<run_copier<false>>::over(*this, {}, reinterpret_cast<memory_address>(origin),
                                       position, from.size(),
                                       reinterpret_cast<memory_address>(from.data()));
}

void layout::for_each_run(std::size_t position, std::size_t bytes,
                          const layout::run_visitor& visit) const {
  layout_walk<run_lister>::over(*this, {visit}, 0, position, bytes, 0);
}

layout::bounds layout::run_at(std::size_t position) const noexcept {
  std::int64_t place = 0;
  for (const loop* each = &items_;;) {
    place += each->offset + static_cast<std::int64_t>(position / each->size) * each->stride;
    position %= each->size;
    const auto run_from = [&](std::int64_t offset, std::size_t start, std::size_t end) {
      return bounds{place + offset + static_cast<std::int64_t>(position - start),
                    place + offset + static_cast<std::int64_t>(end - start)};
    };
    if (each->kind == loop::body::run) return run_from(0, 0, each->size);
    if (each->kind != loop::body::loops) {
      const auto [part, start] = part_at(&pieces_[each->first], each->parts, position);
      return run_from(part->offset, start, part->end);
    }
    const auto [part, start] = part_at(&loops_[each->first], each->parts, position);
    each = part;
    position -= start;
  }
}

void copy_between(const buffer_view& to, const const_buffer_view& from) noexcept {
  if (from.is_one_run()) return to.unpack(0, from.run());
  if (to.is_one_run()) return from.pack(0, to.run().first(from.size));
  std::array<std::byte, 8192> part;  // stays in the nearest cache
  for (std::size_t position = 0; position < from.size;) {
    const bytes_view run = from.run_at(position);
    const writable_bytes packed(part.data(), std::min(part.size(), from.size - position));
    const bool is_long = run.size() >= packed.size();
    if (!is_long) from.pack(position, packed);
    to.unpack(position, is_long ? run : packed);
    position += is_long ? run.size() : packed.size();
  }
}

}  // namespace parley::detail
