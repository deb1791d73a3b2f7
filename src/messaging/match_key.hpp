#pragma once

#include <cstddef>
#include <cstdint>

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

}  // namespace parley::detail
