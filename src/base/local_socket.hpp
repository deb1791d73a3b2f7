#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string_view>

#include "parley/component/descriptor.hpp"

// Unix sockets with abstract names. Such a name has no permissions, and anyone on the host may take
// one that is free, so each end checks who the other is. All are non-blocking.
namespace parley::detail {

class local_name {
 public:
  explicit local_name(std::string_view name) noexcept;

  [[nodiscard]] const sockaddr* data() const noexcept {
    return reinterpret_cast<const sockaddr*>(&address_);
  }
  [[nodiscard]] socklen_t size() const noexcept { return size_; }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t size_;
};

/// These two throw `std::system_error`. A name can have a socket of each kind.
descriptor listen_locally(std::string_view name);
descriptor bind_datagrams(std::string_view name);

struct local_call {
  descriptor socket;
  int error = 0;  ///< If there is no socket. `EACCES` if the listener is another user's.
};

/// It succeeds without the listener's help, and hangs up when the listener ends.
local_call dial_locally(std::string_view name);

/// The process at the other end, if it is this user's. Zero if it lies outside this PID namespace.
std::optional<pid_t> trusted_peer(const descriptor& socket);

}  // namespace parley::detail
