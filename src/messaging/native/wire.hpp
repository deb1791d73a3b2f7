#pragma once

#include <cstdint>

#include "messaging/messaging.hpp"
#include "parley/component/transport.hpp"

// The packets of messaging/native. All ranks of a job have one byte order.
namespace parley::detail::native {

enum class packet : std::uint8_t {
  eager,        ///< A whole message.
  eager_start,  ///< The envelope of one that follows at once, in parts. The payload is its size.
  eager_part,
  announce,     ///< The envelope of a message that waits at its sender: an `announcement`.
  stall,        ///< The same for one that waits only for want of credit.
  pull,         ///< The receiver asks for the bytes of an announced message: a `request`.
  bulk,         ///< The next bytes that were pulled, unless they take the link's stream.
  taken,        ///< The receiver has all that it wants of an announced message: its number.
  credit,       ///< The argument, which has a sign, is added to the credit of this packet's reader.
  active_part,  ///< The start or middle of an active message. The argument is its channel.
  active_end,
};

/// A packet's kind in 8 bits, a context in 24, and a tag or another argument in 32.
struct header {
  constexpr explicit header(std::uint64_t packed) noexcept : bits(packed) {}
  constexpr explicit header(packet what, std::uint32_t value = 0, std::uint32_t space = 0) noexcept
      : bits(std::uint64_t{value} << 32U | space << 8U | static_cast<std::uint8_t>(what)) {}
  constexpr header(packet what, match_key to) noexcept
      : header(what, static_cast<std::uint32_t>(to.tag), to.context) {}

  [[nodiscard]] constexpr packet kind() const noexcept { return static_cast<packet>(bits & 0xffU); }
  [[nodiscard]] constexpr std::uint32_t argument() const noexcept { return bits >> 32U; }
  [[nodiscard]] constexpr match_key key(int source) const noexcept {
    return {static_cast<std::uint32_t>(bits) >> 8U, source, static_cast<int>(argument())};
  }

  std::uint64_t bits;
};

static_assert(context_count <= 1U << 24U);

/// Whether a message travels with its announcement, so that only its sender waits for the match.
enum class enclosure : std::uint32_t {
  none,
  charged,  ///< It costs credit, as an eager one does.
  free,     ///< It takes no more room than a `remote_memory` would.
};

inline constexpr std::size_t largest_free_enclosure = sizeof(remote_memory);

/// It is followed by the message if that is enclosed, and otherwise by a `remote_memory`, whose
/// address is zero if the receiver cannot read the message directly.
struct announcement {
  /// Nothing unless `payload` is one, with what follows it.
  static std::optional<announcement> read(bytes_view payload) noexcept {
    if (payload.size() < sizeof(announcement)) return std::nullopt;
    const auto found = decode<announcement>(payload.first(sizeof(announcement)));
    const std::size_t rest =
        found->enclosed == enclosure::none ? sizeof(remote_memory) : found->size;
    return payload.size() - sizeof(announcement) == rest ? found : std::nullopt;
  }

  std::uint32_t number;
  enclosure enclosed;
  std::uint64_t size;
};

struct request {
  std::uint64_t number;
  std::uint64_t size;
};

}  // namespace parley::detail::native
