#pragma once

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "parley/component/watch_set.hpp"
#include "platform/tcp/greeting.hpp"

namespace parley::detail::tcp {

/// A socket on its way to becoming a connection. One step is pending at a time, with a time limit.
/// A step that fails hangs up and calls the failure handler; after `hang_up` nothing is called.
///
/// A lane cannot sleep on Asio's own descriptor. So while a step waits, the socket is also in the
/// lane's watch set, whose handler `waker` must poll the context.
class handshake : public std::enable_shared_from_this<handshake> {
 public:
  enum class failure_kind {
    passing,  ///< The network may mend.
    lasting,  ///< Nobody listens there, or a stranger.
    silence,  ///< The other end's kernel answers. Its process may be stopped or busy.
  };
  using failure_handler = std::function<void(failure_kind kind, std::string_view why)>;

  handshake(asio::io_context& context, watch_set& watched, descriptor_handler& waker,
            failure_handler on_failure);

  /// Takes over a socket that a listener has accepted.
  void adopt(int accepted, const asio::ip::tcp::endpoint& remote);
  void connect(const asio::ip::tcp::endpoint& remote, duration limit, std::function<void()> then);

  /// Needs no step: a new socket has room for a greeting, and a failure shows when it is next read.
  void say(const greeting& said);
  void hear(std::optional<duration> limit, std::function<void(const greeting&)> then);

  /// Closes the socket, and fails unless `hang_up` comes within the limit.
  void await_other_call(duration limit);

  /// A step that needs no socket.
  void pause_until(std::chrono::steady_clock::time_point end, std::function<void()> then);

  /// Gives up the socket.
  descriptor finish();
  void hang_up() noexcept;

  [[nodiscard]] bool has_ended() const noexcept { return ended_; }
  [[nodiscard]] const asio::ip::tcp::endpoint& remote() const noexcept { return remote_; }
  [[nodiscard]] const greeting& said() const noexcept { return said_; }
  [[nodiscard]] int socket() { return socket_.native_handle(); }

 private:
  void limit_step(duration limit, failure_kind kind, std::string_view what);
  bool goes_on(const asio::error_code& problem);
  void fail(failure_kind kind, std::string_view why);
  void close_socket() noexcept;

  asio::ip::tcp::socket socket_;
  asio::ip::tcp::endpoint remote_;
  asio::steady_timer timer_;
  greeting said_{};
  greeting heard_{};
  bool ended_ = false;
  watch_set& watched_;
  descriptor_handler& waker_;
  failure_handler on_failure_;
};

/// `10.0.0.1:4000` or `[fd00::1]:4000`.
std::string name_of(const asio::ip::tcp::endpoint& point);

/// Sockets are made by system calls and then given to Asio, which would not close them on `exec`.
inline constexpr int socket_flags = SOCK_CLOEXEC | SOCK_NONBLOCK;

/// Gives `socket` to one of Asio's sockets or acceptors, or closes it and throws.
template <class Holder>
void assign(Holder& holder, const asio::ip::tcp& protocol, int socket) try {
  holder.assign(protocol, socket);
} catch (const std::system_error&) {
  ::close(socket);
  throw;
}

/// A socket to `assign`. Throws `std::system_error`.
int new_socket(const asio::ip::tcp& protocol);

}  // namespace parley::detail::tcp
