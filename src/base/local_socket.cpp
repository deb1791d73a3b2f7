#include "base/local_socket.hpp"

#include <cstddef>

namespace parley::detail {
namespace {

int local_socket(int type) { return ::socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }

descriptor bound_socket(int type, const local_name& name) {
  descriptor socket(checked(local_socket(type), "socket"));
  checked(::bind(socket.get(), name.data(), name.size()), "bind");
  return socket;
}

}  // namespace

local_name::local_name(std::string_view name) noexcept
    : size_(
          static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                 name.copy(&address_.sun_path[1], sizeof address_.sun_path - 1))) {}

descriptor listen_locally(std::string_view name) {
  descriptor socket = bound_socket(SOCK_SEQPACKET, local_name(name));
  checked(::listen(socket.get(), SOMAXCONN), "listen");
  return socket;
}

descriptor bind_datagrams(std::string_view name) {
  return bound_socket(SOCK_DGRAM, local_name(name));
}

local_call dial_locally(std::string_view name) {
  const local_name wanted(name);
  descriptor socket(local_socket(SOCK_SEQPACKET));
  if (!socket || ::connect(socket.get(), wanted.data(), wanted.size()) != 0) return {{}, errno};
  if (!trusted_peer(socket)) return {{}, EACCES};
  return {std::move(socket)};
}

std::optional<pid_t> trusted_peer(const descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid == ::geteuid() ? std::optional(peer.pid) : std::nullopt;
}

}  // namespace parley::detail
