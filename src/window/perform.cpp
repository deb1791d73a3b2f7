#include "window/perform.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "collective/kernels.hpp"

namespace parley::detail {
namespace {

template <class T, class Bits>
Bits combined_as(builtin operation, Bits old, Bits operand) noexcept {
  const auto left = std::bit_cast<T>(old);
  const auto right = std::bit_cast<T>(operand);
  if (operation == builtin::min) return std::bit_cast<Bits>(std::min(left, right));
  if (operation == builtin::max) return std::bit_cast<Bits>(std::max(left, right));
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Bits>(operation == builtin::sum ? left + right : left * right);
  } else {
    return static_cast<Bits>(std::uint64_t{old} * operand);
  }
}

/// For what has no instruction.
template <class Bits>
Bits combined(arithmetic how, Bits old, Bits operand) noexcept {
  if constexpr (sizeof(Bits) >= sizeof(float)) {
    using real = std::conditional_t<sizeof(Bits) == sizeof(float), float, double>;
    if (how.kind() == number_kind::floating) return combined_as<real>(how.operation, old, operand);
  }
  return how.kind() == number_kind::signed_integer
             ? combined_as<std::make_signed_t<Bits>>(how.operation, old, operand)
             : combined_as<Bits>(how.operation, old, operand);
}

template <class Bits>
Bits combine(std::atomic_ref<Bits> element, arithmetic how, Bits operand) noexcept {
  if (how.kind() != number_kind::floating) {
    switch (how.operation) {
      case builtin::sum: return element.fetch_add(operand);
      case builtin::bit_and: return element.fetch_and(operand);
      case builtin::bit_or: return element.fetch_or(operand);
      case builtin::bit_xor: return element.fetch_xor(operand);
      default: break;
    }
  }
  Bits old = element.load(std::memory_order_relaxed);
  while (!element.compare_exchange_weak(old, combined(how, old, operand))) continue;
  return old;
}

// All are sequentially consistent, so that users can build locks and flags from them. Operands and
// results may lie in a packet, unaligned.
template <class Bits>
void perform_on(std::byte* place, const access& wanted) noexcept {
  const auto operand_at = [&](std::size_t at) {
    return *decode<Bits>({wanted.source + at, sizeof(Bits)});
  };
  for (std::size_t at = 0; at < wanted.bytes; at += sizeof(Bits)) {
    const std::atomic_ref element(*reinterpret_cast<Bits*>(place + at));
    Bits old = 0;
    switch (wanted.kind) {
      case access_kind::combine: old = combine(element, wanted.how, operand_at(at)); break;
      case access_kind::exchange: old = element.exchange(operand_at(at)); break;
      case access_kind::compare_and_swap:
        old = operand_at(sizeof(Bits));
        element.compare_exchange_strong(old, operand_at(0));
        break;
      default: old = element.load();
    }
    if (wanted.result != nullptr) std::memcpy(wanted.result + at, &old, sizeof old);
  }
}

void use_instructions(std::byte* place, const access& wanted) noexcept {
  switch (wanted.how.size()) {
    case 1: return perform_on<std::uint8_t>(place, wanted);
    case 2: return perform_on<std::uint16_t>(place, wanted);
    case 4: return perform_on<std::uint32_t>(place, wanted);
    default: return perform_on<std::uint64_t>(place, wanted);
  }
}

// Others wait for an exclusion, so it ends after so many bytes.
constexpr std::size_t most_bytes_excluded = std::size_t{64} << 10U;

// Blocks shorter than this are combined in a row, in a buffer on the stack.
constexpr std::size_t shortest_block_in_place = 128;
constexpr std::size_t bytes_on_stack = 4096;

/// So many of its bytes from `position` on. Its operands and results lie in a row.
access slice_of(access whole, std::size_t position, std::size_t bytes) noexcept {
  if (whole.source != nullptr) whole.source += position;
  if (whole.result != nullptr) whole.result += position;
  whole.bytes = bytes;
  return whole;
}

/// Each block is combined by itself.
template <class Perform>
void for_each_block(std::byte* first, const segment& each, const access& wanted, Perform perform) {
  for (std::size_t index = 0; index < each.count; ++index) {
    perform(first + static_cast<std::ptrdiff_t>(index) * each.stride,
            slice_of(wanted, index * each.length, each.length));
  }
}

void combine_segment(std::byte* first, const segment& each, const access& wanted) noexcept {
  const bool blocks_overlap = std::abs(std::int64_t{each.stride}) < each.length;
  if (each.length >= shortest_block_in_place || each.count == 1 || blocks_overlap) {
    return for_each_block(first, each, wanted, perform_excluded);
  }
  alignas(64) std::array<std::byte, bytes_on_stack> row;
  segment some = each;
  for (std::size_t done = 0; done < each.count; done += some.count) {
    some.count = static_cast<std::uint16_t>(std::min(each.count - done, row.size() / each.length));
    std::byte* const start = first + static_cast<std::ptrdiff_t>(done) * each.stride;
    gather_blocks(some, start, row.data());
    perform_excluded(row.data(), slice_of(wanted, done * each.length, some.bytes()));
    if (wanted.kind != access_kind::load) scatter_blocks(some, start, row.data());
  }
}

void perform_strided_atomic(std::byte* origin, const access& wanted, exclusion guard) {
  alignas(64) std::array<std::byte, bytes_on_stack> operands;
  alignas(64) std::array<std::byte, bytes_on_stack> results;
  std::vector<segment> places;
  const bool packs = wanted.source_shape != nullptr;
  const bool unpacks = wanted.result_shape != nullptr;
  const std::size_t room = packs || unpacks ? bytes_on_stack : largest_piece;
  for (std::size_t at = 0, size = 0; at < wanted.bytes; at += size) {
    size = wanted.target_shape != nullptr
               ? cut_piece(*wanted.target_shape, at, wanted.bytes - at, room, places)
               : std::min(wanted.bytes - at, room);
    access piece = slice_of({.kind = wanted.kind,
                             .how = wanted.how,
                             .source = packs ? nullptr : wanted.source,
                             .result = unpacks ? nullptr : wanted.result},
                            at, size);
    if (packs) {
      source_of(wanted).pack(at, {operands.data(), size});
      piece.source = operands.data();
    }
    if (unpacks) piece.result = results.data();
    wanted.target_shape != nullptr ? perform_on_segments(origin, places, piece, guard)
                                   : perform_atomic(origin + at, piece, guard);
    if (unpacks) result_of(wanted).unpack(at, {results.data(), size});
  }
}

}  // namespace

bool is_sound(const access& wanted) noexcept {
  if (!is_atomic(wanted.kind)) return true;
  const arithmetic how = wanted.how;
  const std::size_t size = how.size();
  if (wanted.kind > access_kind::compare_and_swap || how.kind() > number_kind::floating ||
      how.operation > builtin::bit_xor || !std::has_single_bit(size)) {
    return false;
  }
  if (how.kind() == number_kind::floating &&
      (size < sizeof(float) || how.operation >= builtin::bit_and)) {
    return false;
  }
  return wanted.kind != access_kind::compare_and_swap || wanted.bytes == size;
}

void perform_excluded(std::byte* place, const access& wanted) noexcept {
  const std::size_t bytes = wanted.bytes;
  if (wanted.result != nullptr) copy_mapped(wanted.result, place, bytes);
  if (wanted.kind == access_kind::combine) {
    const arithmetic how = wanted.how;
    builtin_fold(how.operation, how.kind(), how.size(), best_instruction_set())(
        nullptr, place, wanted.source, place, bytes);
  } else if (wanted.kind == access_kind::exchange ||
             (wanted.kind == access_kind::compare_and_swap &&
              std::memcmp(place, wanted.source + bytes, bytes) == 0)) {
    copy_mapped(place, wanted.source, bytes);
  }
}

void perform_atomic(std::byte* place, const access& wanted, exclusion guard) noexcept {
  if (guard.control == nullptr) return use_instructions(place, wanted);
  if (wanted.bytes <= guard.control->few_elements() * wanted.how.size() &&
      !wanted.how.is_paired()) {
    guard.control->enter(guard.place);
    use_instructions(place, wanted);
    return guard.control->leave();
  }
  for (std::size_t at = 0; at < wanted.bytes; at += most_bytes_excluded) {
    guard.control->exclude(guard.place);
    perform_excluded(place + at,
                     slice_of(wanted, at, std::min(wanted.bytes - at, most_bytes_excluded)));
    guard.control->admit(guard.place);
  }
}

void perform_on_segments(std::byte* origin, std::span<const segment> places, const access& wanted,
                         exclusion guard) noexcept {
  const bool excludes = is_atomic(wanted.kind) && guard.control != nullptr;
  if (excludes) guard.control->exclude(guard.place);
  std::size_t at = 0;
  for (const segment& each : places) {
    std::byte* const first = displaced(origin, each.offset);
    if (wanted.kind == access_kind::put) {
      scatter_blocks(each, first, wanted.source + at);
    } else if (wanted.kind == access_kind::get) {
      gather_blocks(each, first, wanted.result + at);
    } else if (excludes) {
      combine_segment(first, each, slice_of(wanted, at, each.bytes()));
    } else {
      for_each_block(first, each, slice_of(wanted, at, each.bytes()), use_instructions);
    }
    at += each.bytes();
  }
  if (excludes) guard.control->admit(guard.place);
}

void perform_strided(std::byte* origin, const access& wanted, exclusion guard) {
  if (is_atomic(wanted.kind)) return perform_strided_atomic(origin, wanted, guard);
  const buffer_view there(origin, wanted.bytes, wanted.target_shape);
  wanted.kind == access_kind::put ? copy_between(there, source_of(wanted))
                                  : copy_between(result_of(wanted), there);
}

}  // namespace parley::detail
