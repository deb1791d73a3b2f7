#pragma once

#include <cstdint>

#include "parley/component/bytes.hpp"
#include "parley/detail/window_core.hpp"

// Does an access with this CPU, whether the origin has the memory mapped or the target was asked.
// That one mechanism is what makes atomics atomic on every path.
namespace parley::detail {

constexpr bool is_atomic(access_kind kind) noexcept { return kind > access_kind::get; }

/// How much of `access::source` an access of `bytes` reads.
constexpr std::size_t operand_bytes(access_kind kind, std::size_t bytes) noexcept {
  if (kind == access_kind::get || kind == access_kind::load) return 0;
  return kind == access_kind::compare_and_swap ? 2 * bytes : bytes;
}

/// Whether an access that came from the wire can be done at that address.
bool is_sound(const access& wanted, std::uintptr_t address) noexcept;

void perform_atomic(std::byte* place, const access& wanted) noexcept;

inline void perform_at(std::byte* place, const access& wanted) noexcept {
  if (is_atomic(wanted.kind)) return perform_atomic(place, wanted);
  const bool writes = wanted.kind == access_kind::put;
  std::byte* const to = writes ? place : wanted.result;
  const std::byte* const from = writes ? wanted.source : place;
  if (wanted.bytes == sizeof(std::uint64_t)) [[likely]] {
    std::memmove(to, from, sizeof(std::uint64_t));
  } else if (wanted.bytes != 0) {
    std::memmove(to, from, wanted.bytes);  // a rank may copy within its own part
  }
}

}  // namespace parley::detail
