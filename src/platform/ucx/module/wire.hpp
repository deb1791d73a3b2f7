#pragma once

#include <cstdint>

namespace parley::detail::ucx {

/// Every packet is one of UCP's active messages, with this header. An earlier packet is named by
/// its sequence number.
enum class packet : std::uint8_t {
  message,       ///< A tagged message that has credit. `argument` is the tag.
  announcement,  ///< The envelope of one that has none. The payload is an `announced`.
  demand,        ///< Send the first bytes of the message `argument`. The payload says how many.
  body,          ///< The answer to the demand for the message `argument`.
  credit,        ///< `argument`, which has a sign, is added to the credit of this packet's reader.
  active_part,   ///< A piece of an active message, and not its last. `context` is the channel.
  active_end,
  farewell,  ///< The sender is shutting down: let go of its unmatched messages.
  window_request,
};

/// With eight bytes of payload and UCX's own headers, this fits one cache line of a UCX queue.
struct header {
  header() = default;
  explicit header(packet what, std::uint32_t detail = 0, std::uint32_t where = 0) noexcept
      : argument(detail), kind_and_context(static_cast<std::uint32_t>(what) | (where << 8U)) {}

  [[nodiscard]] packet kind() const noexcept { return static_cast<packet>(kind_and_context); }
  [[nodiscard]] std::uint32_t context() const noexcept { return kind_and_context >> 8U; }

  std::uint32_t source = 0;
  std::uint32_t sequence = 0;  ///< Counts the packets from `source` to this rank, and wraps.
  std::uint32_t argument = 0;
  std::uint32_t kind_and_context = 0;
};

/// Names a packet among those of all peers in one direction.
constexpr std::uint64_t packet_id(int peer, std::uint32_t sequence) noexcept {
  return (static_cast<std::uint64_t>(peer) << 32U) | sequence;
}

constexpr int peer_in(std::uint64_t id) noexcept { return static_cast<int>(id >> 32U); }

}  // namespace parley::detail::ucx
