#pragma once

#include <cstdint>
#include <string>
#include <vector>

// This process's TCP sockets, as the kernel sees them. UCX names a TCP lane after a local
// interface, but may connect it to any address of the peer, and the kernel then routes by that.
namespace parley::detail::ucx {

struct socket_address {
  std::string host;  ///< In numbers.
  std::uint16_t port = 0;

  friend bool operator==(const socket_address&, const socket_address&) = default;
};

struct tcp_connection {
  socket_address local;
  socket_address remote;
  std::string interface;  ///< The one that the kernel sends through; empty if it is unknown.
  std::uint64_t bytes;    ///< So far, in both directions.
};

std::vector<socket_address> listening_sockets();

/// Those that are still being made too.
std::vector<tcp_connection> tcp_connections();

}  // namespace parley::detail::ucx
