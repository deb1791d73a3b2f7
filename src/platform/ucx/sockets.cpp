#include "platform/ucx/sockets.hpp"

#include <sys/socket.h>

#include <array>
#include <asio/ip/tcp.hpp>
#include <filesystem>
#include <map>
#include <optional>

#include "platform/tcp/interfaces.hpp"

namespace parley::detail::ucx {
namespace {

/// Zero if the descriptor has no such option.
template <class Value>
Value socket_option(int socket, int level, int name) {
  Value value{};
  socklen_t size = sizeof value;
  ::getsockopt(socket, level, name, &value, &size);
  return value;
}

/// Other threads own them, and may close them at any moment, so they are only looked at.
std::vector<int> tcp_sockets(bool listening) {
  std::vector<int> sockets;
  std::error_code no_proc;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd", no_proc}) {
    const int number = std::stoi(entry.path().filename());
    if (socket_option<int>(number, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP &&
        (socket_option<int>(number, SOL_SOCKET, SO_ACCEPTCONN) != 0) == listening) {
      sockets.push_back(number);
    }
  }
  return sockets;
}

using tcp_endpoint = asio::ip::tcp::endpoint;

std::optional<tcp_endpoint> local_end(int socket) {
  tcp_endpoint end;
  auto size = static_cast<socklen_t>(end.capacity());
  if (::getsockname(socket, end.data(), &size) != 0) return std::nullopt;
  if (end.data()->sa_family != AF_INET && end.data()->sa_family != AF_INET6) return std::nullopt;
  return end;
}

// Unlike `getpeername`, this option answers before the connection is made.
std::optional<tcp_endpoint> remote_end(int socket, tcp_endpoint same_family) {
  auto size = static_cast<socklen_t>(same_family.size());
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERNAME, same_family.data(), &size) != 0) {
    return std::nullopt;
  }
  return same_family;
}

socket_address address_of(const tcp_endpoint& end) {
  return {end.address().to_string(), end.port()};
}

std::uint64_t bytes_carried(int socket) {
  // The kernel's `tcp_info`. The C library's ends before these counters.
  struct counted {
    std::array<std::byte, 120> earlier_fields;
    std::uint64_t bytes_acked;
    std::uint64_t bytes_received;
  };
  const auto info = socket_option<counted>(socket, IPPROTO_TCP, TCP_INFO);
  return info.bytes_acked + info.bytes_received;
}

}  // namespace

std::vector<socket_address> listening_sockets() {
  std::vector<socket_address> all;
  for (const int socket : tcp_sockets(true)) {
    if (const auto local = local_end(socket)) all.push_back(address_of(*local));
  }
  return all;
}

std::vector<tcp_connection> tcp_connections() {
  const std::vector<tcp::local_address> own = tcp::list_addresses();
  std::map<asio::ip::address, std::string> interface_to;
  for (const tcp::local_address& each : own) interface_to[each.address] = "lo";

  std::vector<tcp_connection> all;
  for (const int socket : tcp_sockets(false)) {
    const auto local = local_end(socket);
    const auto remote = local ? remote_end(socket, *local) : std::nullopt;
    if (!local || !remote) continue;
    const auto [route, is_new] = interface_to.try_emplace(remote->address());
    if (is_new) route->second = tcp::interface_towards(remote->address(), own).name;
    all.push_back({address_of(*local), address_of(*remote), route->second, bytes_carried(socket)});
  }
  return all;
}

}  // namespace parley::detail::ucx
