#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>

#include "parley/detail/collective_call.hpp"

namespace parley::detail {

/// For a sentence.
const char* name_of(collective_kind kind) noexcept;

/// One word, for counters and traces.
const char* label_of(collective_kind kind) noexcept;

/// The `reduction::identity` of a user's operation to which ranks may give different elements, as
/// MPI's datatypes can be.
inline constexpr std::uint16_t identity_for_any_elements = 1;

/// What must be the same in all ranks' calls of one collective.
struct call_signature {
  enum flag : std::uint8_t { has_list = 1, is_user_code = 2, commutes = 4, is_checked = 8 };

  /// The `variant` of `collective_kind::split`.
  enum formation : std::uint16_t { by_colour, duplicate, with_own_lane };

  /// The `size` of a collective of encoded values.
  static constexpr std::uint64_t any_size = UINT64_MAX;

  /// In bytes. For lists it is their total if all ranks know that, and else zero.
  std::uint64_t size = 0;

  /// For a list that all ranks know, a hash of its sizes.
  std::int32_t root = 0;

  /// The `reduction::identity`, or the element size of a user's operation, or a `formation`.
  std::uint16_t variant = 0;
  std::uint8_t element_size = 0;  ///< Of a built-in operation.
  std::uint8_t kind_and_flags = 0;

  static constexpr call_signature of_kind(collective_kind kind, unsigned flags = 0) noexcept {
    return {.kind_and_flags = static_cast<std::uint8_t>(static_cast<unsigned>(kind) | flags << 4U)};
  }

  /// Of a call without lists whose operation, if any, is built in.
  static call_signature of_plain(const collective_call& call, std::size_t bytes) noexcept {
    const bool has_elements = call.combine.fold != nullptr && bytes != 0;
    // Without elements only the operation counts, which a built-in one has in the upper byte.
    const unsigned mask = bytes == 0 && call.combine.identity > 0xffU ? 0xff00U : 0xffffU;
    return {.size = bytes,
            .root = call.root,
            .variant = static_cast<std::uint16_t>(call.combine.identity & mask),
            .element_size = static_cast<std::uint8_t>(has_elements ? call.element_size : 0),
            .kind_and_flags = static_cast<std::uint8_t>(call.kind)};
  }

  static call_signature of(const collective_call& call) noexcept;

  [[nodiscard]] collective_kind kind() const noexcept {
    return static_cast<collective_kind>(kind_and_flags & 15U);
  }
  [[nodiscard]] bool has(flag wanted) const noexcept {
    return (kind_and_flags >> 4U & wanted) != 0;
  }

  /// Whether only the two ranks of each part know its size.
  [[nodiscard]] bool is_pairwise_list() const noexcept {
    return has(has_list) && kind() != collective_kind::allgather &&
           kind() != collective_kind::reduce_scatter;
  }

  /// For the kinds that take buffers: whether all ranks know that those are empty.
  [[nodiscard]] bool moves_nothing() const noexcept {
    return size == 0 && kind() != collective_kind::barrier && !is_pairwise_list();
  }

  [[nodiscard]] std::array<std::uint64_t, 2> words() const noexcept {
    return std::bit_cast<std::array<std::uint64_t, 2>>(*this);
  }

  /// 15 bits. They differ for signatures that differ in one field, unless by a multiple of the
  /// prime. That is the largest with which all kinds, built-in operations and types differ too.
  [[nodiscard]] std::uint32_t short_hash() const noexcept {
    constexpr std::uint64_t prime = 32719;
    return static_cast<std::uint32_t>((7919 * words()[0] + words()[1]) % prime);
  }

  friend bool operator==(const call_signature& left, const call_signature& right) noexcept {
    return std::memcmp(&left, &right, sizeof left) == 0;
  }
};

static_assert(std::has_unique_object_representations_v<call_signature>);
static_assert(static_cast<unsigned>(collective_kind::shrink) < 16);

/// The size that all ranks must give, unless they give lists.
inline std::size_t common_size(const collective_call& call) noexcept {
  const bool is_output = call.kind == collective_kind::broadcast ||
                         call.kind == collective_kind::scatter ||
                         call.kind == collective_kind::reduce_scatter;
  return is_output ? call.output.whole.size() : call.input.whole.size();
}

/// As in "allreduce with sum of 8 bytes (4-byte signed integers)".
std::string to_text(const call_signature& called);

}  // namespace parley::detail
