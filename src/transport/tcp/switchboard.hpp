#pragma once

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/component.hpp"
#include "core/watch_set.hpp"
#include "transport/tcp/handshake.hpp"
#include "transport/tcp/interfaces.hpp"

namespace parley::detail::tcp {

struct time_limits {
  duration connect;    ///< For the peer's kernel to accept, at each address.
  duration handshake;  ///< For the peer itself to speak.
};

/// Listens, calls and greets, until each pair of ranks that needs one has exactly one connection.
///
/// If two ranks call each other at once, the lower one's call stays, provided that its greeting has
/// left; otherwise that rank gives up its own and takes the other. Use it with the lane held.
class switchboard final : private descriptor_handler {
 public:
  /// Takes a socket that is non-blocking and has been greeted. At most once for each peer.
  using connected_handler = std::function<void(int peer, descriptor socket)>;

  /// Listens on as many of `addresses` as it can. Throws `failure` if that is none.
  switchboard(const job& ranks, const reporter& log, time_limits limits,
              const std::vector<local_address>& addresses);

  [[nodiscard]] std::vector<listening_point> points() const;

  void start(watch_set& watched, connected_handler on_connected);
  void stop();

  /// Tries one point after the other, unless the peer has called already. If all fail, it is lost.
  void call(int peer, std::vector<listening_point> points);

  /// The peer's end of its connection, if it has one.
  [[nodiscard]] std::optional<asio::ip::address> address_of(int peer) const;

  /// Whether a handshake is under way. Only then does `poll` need calling.
  [[nodiscard]] bool is_busy() const noexcept { return busy_; }
  int poll();

 private:
  using handshake_ptr = std::shared_ptr<handshake>;

  struct outgoing_call {
    std::vector<listening_point> points;
    std::vector<std::string> failures;  ///< One for each point that has been tried.
    handshake_ptr attempt;
    bool has_greeted = false;
  };

  void on_ready(std::uint32_t epoll_events) override;
  void listen_on(const asio::ip::address& address);
  void close_listeners();
  handshake_ptr new_handshake(handshake::failure_handler on_failure);

  void accept_from(asio::ip::tcp::acceptor& listener);
  void answer(handshake& incoming, const greeting& heard);

  void try_next_point(int peer);
  void greet(int peer);
  void on_answer(int peer, const greeting& heard);
  void on_attempt_failed(int peer, std::string_view why);

  void establish(int peer, handshake& finished);

  const job& ranks_;
  const reporter& log_;
  time_limits limits_;
  watch_set* watched_ = nullptr;
  connected_handler on_connected_;
  bool busy_ = false;

  // The lane's lock guards the context, so it needs none of its own.
  asio::io_context context_{ASIO_CONCURRENCY_HINT_UNSAFE};
  std::vector<asio::ip::tcp::acceptor> listeners_;
  std::list<handshake_ptr> incoming_;  ///< Oldest first.
  std::map<int, outgoing_call> outgoing_;
  std::map<int, asio::ip::address> connected_;
};

}  // namespace parley::detail::tcp
