#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "parley/message.hpp"

namespace parley::detail {

/// Messages match only within one context. A group has several (see `traffic`).
inline constexpr std::uint32_t context_count = 1U << 24U;

/// The memory that an eager message takes at its receiver beyond its payload.
inline constexpr std::size_t message_overhead = 128;

/// Where a message goes, or which ones a receive accepts. It has been checked by the caller.
///
/// At 12 bytes g++ would assemble it on the stack to pass it. Reading that back waits for all
/// earlier stores, a send's cache miss among them, and halves the message rate.
struct alignas(8) match_key {
  std::uint32_t context;
  int peer;  ///< A rank of the job, or `any_rank`.
  int tag;   ///< Not negative, or `any_tag.value`.

  friend bool operator==(match_key, match_key) = default;
};

constexpr bool has_wildcard(match_key key) noexcept { return (key.peer | key.tag) < 0; }

constexpr bool accepts(match_key wanted, match_key message) noexcept {
  return wanted.context == message.context &&
         (wanted.peer == message.peer || wanted.peer == any_rank) &&
         (wanted.tag == message.tag || wanted.tag == any_tag.value);
}

constexpr std::array<match_key, 3> wildcard_keys_for(match_key message) noexcept {
  return {{{message.context, any_rank, message.tag},
           {message.context, message.peer, any_tag.value},
           {message.context, any_rank, any_tag.value}}};
}

}  // namespace parley::detail
