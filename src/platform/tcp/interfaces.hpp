#pragma once

#include <asio/ip/address.hpp>
#include <cstdint>
#include <string>
#include <vector>

#include "parley/component/answer.hpp"
#include "parley/component/parameter.hpp"

namespace parley::detail::tcp {

/// One address of a network interface that is up.
struct local_address {
  device interface;
  asio::ip::address address;
  unsigned prefix_length = 0;
};

/// Where a rank listens.
struct listening_point {
  asio::ip::address address;
  std::uint16_t port = 0;
};

/// This host's addresses, but for IPv6's link-local ones, which mean nothing to another host.
std::vector<local_address> list_addresses();

/// Those that `wanted` allows, by the name of their interface or by a subnet such as `10.1.0.0/16`.
/// They come in the order of the list, then the fastest first, then IPv4 before IPv6.
/// Throws `failure` if a subnet is misspelt.
std::vector<local_address> allowed_addresses(std::vector<local_address> all,
                                             const name_list& wanted);

/// The points at which to try a peer, best first: loopback on this host, and otherwise those in a
/// subnet of this host before those behind a router.
std::vector<listening_point> points_to_try(std::vector<listening_point> published, bool same_host,
                                           const std::vector<local_address>& own);

/// As `10.1.0.0/16`.
std::string subnet_of(const local_address& own);

/// Whether `remote` is another host's, in a subnet of this one's.
bool is_neighbour(const asio::ip::address& remote, const std::vector<local_address>& own);

/// The interface that the kernel would send through; one without a name if there is no route.
device interface_towards(const asio::ip::address& remote, const std::vector<local_address>& own);

/// The form in which a rank publishes its points, and back.
std::string publish(const std::vector<listening_point>& points);
std::vector<listening_point> read_published(const std::string& text);

}  // namespace parley::detail::tcp
