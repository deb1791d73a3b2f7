#pragma once

#include <array>
#include <cstdint>

#include "platform/mac.hpp"

// What verbs ranks tell each other.
//
// On a connection, a packet is a send of its 8-byte header and its payload, and the immediate data
// is the number of credits returned. A send of no bytes only returns credits, and needs none.
//
// Each credit stands for a receive that is posted. A peer starts with a few, and has them doubled
// whenever it uses its last.
namespace parley::detail::verbs {

inline constexpr std::uint32_t first_credits = 8;

/// Set in the immediate data of a packet that has taken its sender's last credit.
inline constexpr std::uint32_t lacks_credits = 1U << 31U;

/// So many sends of no bytes can be on their way: all but the last return half of the credits, and
/// those may have doubled meanwhile.
inline constexpr std::uint32_t most_empty_sends = 4;

/// What a rank publishes at start. A connection keeps to the lower of the two ranks' limits.
struct port_address {
  std::array<std::uint8_t, 16> gid;
  std::uint32_t greeter;  ///< The number of the datagram queue pair that takes greetings.
  std::uint32_t largest_message;
  std::uint32_t packet_limit;
  std::uint32_t credits;
  std::uint32_t key_shift;
  std::uint16_t lid;
  std::uint8_t mtu;  ///< An `ibv_mtu`.
  std::uint8_t reads_in_flight;
};

/// How far one end of a connection has come.
enum class stage : std::uint32_t {
  created,  ///< It has a queue pair.
  ready,    ///< It knows the peer's queue pair, and can receive.
  open,     ///< It knows that the peer is ready, and so may send.
};

/// The one message of the handshake. It is a datagram, and may be lost or repeated: an end that
/// wants to send repeats it until it is open, and every greeting from an end that is not open gets
/// an answer. The ends have no roles, so it does not matter if both begin at once.
struct greeting {
  std::uint64_t mac;  ///< A keyed hash of the other fields.
  std::int32_t source;
  std::int32_t destination;
  std::uint32_t queue_pair;
  stage reached;
};

inline std::uint64_t mac_of(const greeting& message, const job& ranks) {
  return compute_mac(
      ranks, mac_purpose::verbs_call,
      {message.source, message.destination, message.queue_pair, static_cast<int>(message.reached)});
}

}  // namespace parley::detail::verbs
