#pragma once

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "parley/component/component.hpp"
#include "parley/component/watch_set.hpp"
#include "platform/tcp/handshake.hpp"
#include "platform/tcp/interfaces.hpp"

namespace parley::detail::tcp {

/// Listens, calls and greets, until each pair of ranks that needs one has exactly one connection.
///
/// If two ranks call each other at once, the lower one's call stays, provided that its greeting has
/// left; otherwise that rank gives up its own and takes the other. Use it with the lane held.
class connection_manager final : private descriptor_handler {
 public:
  struct options {
    duration connect;    ///< For the peer's kernel to accept, at each address.
    duration handshake;  ///< For the other end's process to speak.
    duration partition;  ///< An idle connection whose far end is silent breaks after twice this.
    int first_port = 0;
    int last_port = 0;
  };

  /// Takes a socket that is non-blocking and has been greeted. At most once for each peer.
  using connected_handler = std::function<void(int peer, descriptor socket)>;
  using unreachable_handler = std::function<void(int peer, finding cause)>;

  /// Asio's timers wake nobody, so while it `is_busy` its owner sleeps no longer than this.
  static constexpr duration timer_resolution = std::chrono::milliseconds{50};

  /// Listens on as many of `addresses` as it can. Throws `failure` if that is none.
  connection_manager(const job& ranks, const reporter& log, options chosen,
                     const std::vector<local_address>& addresses);

  [[nodiscard]] std::vector<listening_point> points() const;

  void start(watch_set& watched, connected_handler on_connected,
             unreachable_handler on_unreachable);
  void stop();

  /// Tries the points in turns, unless there is a connection or a call already. It never gives up
  /// on one where the peer's kernel answers.
  void call(int peer, std::vector<listening_point> points);

  /// The peer's end of its connection, if it has one.
  [[nodiscard]] std::optional<asio::ip::address> address_of(int peer) const;

  /// Whether a handshake is under way. Only then does `poll` need calling.
  [[nodiscard]] bool is_busy() const noexcept { return busy_; }
  int poll();

 private:
  using handshake_ptr = std::shared_ptr<handshake>;

  using failure_kind = handshake::failure_kind;

  struct candidate {
    listening_point point;
    std::string failure = {};
    bool is_hopeless = false;
  };

  struct outgoing_call {
    std::vector<candidate> candidates;
    std::size_t current = 0;
    std::int64_t rounds_left = 0;
    std::chrono::steady_clock::time_point round_end;  ///< The next does not begin sooner.
    handshake_ptr attempt;
    bool has_greeted = false;
  };

  void on_ready(std::uint32_t epoll_events) override;
  void listen_on(const asio::ip::address& address);
  void close_listeners();
  [[nodiscard]] duration attempt_limit() const;
  handshake_ptr new_handshake(handshake::failure_handler on_failure);

  void accept_from(asio::ip::tcp::acceptor& listener);
  void answer(handshake& incoming, const greeting& heard);

  void begin_round(int peer);
  void try_current_point(int peer);
  void end_round(int peer);
  void on_challenge(int peer, const greeting& heard);
  void on_answer(int peer, const greeting& heard);
  void on_attempt_failed(int peer, failure_kind kind, std::string_view why);

  void establish(int peer, handshake& finished);

  const job& ranks_;
  const reporter& log_;
  options options_;
  watch_set* watched_ = nullptr;
  connected_handler on_connected_;
  unreachable_handler on_unreachable_;
  bool busy_ = false;

  // The lane's lock guards the context, so it needs none of its own.
  asio::io_context context_{ASIO_CONCURRENCY_HINT_UNSAFE};
  std::vector<asio::ip::tcp::acceptor> listeners_;
  std::list<handshake_ptr> incoming_;  ///< Oldest first.
  std::map<int, outgoing_call> outgoing_;
  std::map<int, asio::ip::address> connected_;
  std::set<asio::ip::address> dead_ends_;  ///< Other ranks there are tried elsewhere first.
};

/// Has the kernel probe an idle socket after `idle`, and then each second for `patience`. The
/// peer's kernel answers, whatever its process does.
void keep_alive(int socket, duration idle, duration patience);

}  // namespace parley::detail::tcp
