#pragma once

#include <cstdint>

#include "window/control.hpp"
#include "window/segments.hpp"

// Does an access with this CPU, whether the origin has the memory mapped or the target was asked.
// That one mechanism is what makes atomics atomic on every path.
namespace parley::detail {

constexpr bool is_atomic(access_kind kind) noexcept { return kind > access_kind::get; }

/// How much of `access::source` an access of `bytes` reads.
constexpr std::size_t operand_bytes(access_kind kind, std::size_t bytes) noexcept {
  if (kind == access_kind::get || kind == access_kind::load) return 0;
  return kind == access_kind::compare_and_swap ? 2 * bytes : bytes;
}

/// Whether the kind and the arithmetic of an access that came from the wire make sense.
bool is_sound(const access& wanted) noexcept;

/// Whether it can be done on blocks whose addresses and lengths, all or'ed together, are `bits`.
inline bool is_aligned(const access& wanted, std::uint64_t bits) noexcept {
  return !is_atomic(wanted.kind) || (bits & (wanted.how.size() - 1)) == 0;
}

// These three ignore the layouts of `wanted`.

/// An atomic, with plain and vector instructions, on memory that the caller has to itself.
void perform_excluded(std::byte* place, const access& wanted) noexcept;

void perform_atomic(std::byte* place, const access& wanted, exclusion guard) noexcept;

inline void perform_at(std::byte* place, const access& wanted, exclusion guard) noexcept {
  if (is_atomic(wanted.kind)) return perform_atomic(place, wanted, guard);
  const bool writes = wanted.kind == access_kind::put;
  copy_mapped(writes ? place : wanted.result, writes ? wanted.source : place, wanted.bytes);
}

/// One piece, whose operands and results lie in a row. The offsets count from `origin`.
void perform_on_segments(std::byte* origin, std::span<const segment> places, const access& wanted,
                         exclusion guard) noexcept;

/// An access with layouts, in bounded memory.
void perform_strided(std::byte* origin, const access& wanted, exclusion guard);

/// Any access.
inline void perform(std::byte* origin, const access& wanted, exclusion guard) {
  wanted.is_plain() ? perform_at(origin, wanted, guard) : perform_strided(origin, wanted, guard);
}

}  // namespace parley::detail
