#include "window/perform.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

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

}  // namespace

bool is_sound(const access& wanted, std::uintptr_t address) noexcept {
  if (!is_atomic(wanted.kind)) return wanted.kind == access_kind::put || wanted.result != nullptr;
  const arithmetic how = wanted.how;
  const std::size_t size = how.size();
  if (wanted.kind > access_kind::compare_and_swap || how.kind() > number_kind::floating ||
      how.operation > builtin::bit_xor || !std::has_single_bit(size) || address % size != 0) {
    return false;
  }
  if (how.kind() == number_kind::floating &&
      (size < sizeof(float) || how.operation >= builtin::bit_and)) {
    return false;
  }
  return wanted.kind == access_kind::compare_and_swap ? wanted.bytes == size
                                                      : wanted.bytes % size == 0;
}

void perform_atomic(std::byte* place, const access& wanted) noexcept {
  switch (wanted.how.size()) {
    case 1: return perform_on<std::uint8_t>(place, wanted);
    case 2: return perform_on<std::uint16_t>(place, wanted);
    case 4: return perform_on<std::uint32_t>(place, wanted);
    default: return perform_on<std::uint64_t>(place, wanted);
  }
}

}  // namespace parley::detail
