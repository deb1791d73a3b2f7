#include "platform/tcp/connection_manager.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <utility>

#include "base/spelling.hpp"

namespace parley::detail::tcp {
namespace {

using acceptor = asio::ip::tcp::acceptor;
using endpoint = asio::ip::tcp::endpoint;
using purpose = greeting::purpose;

/// How many silent callers are borne, beyond one for each rank, before the oldest is dropped.
constexpr std::size_t stranger_limit = 64;

/// Long enough for the kernel to repeat a lost request once.
constexpr duration longest_attempt = std::chrono::milliseconds{1500};

/// A connection works without these, so a refusal is ignored.
void set_option(int socket, int level, int option, std::int64_t value) {
  const auto narrow = static_cast<int>(value);
  ::setsockopt(socket, level, option, &narrow, sizeof narrow);
}

}  // namespace

void keep_alive(int socket, duration idle, duration patience) {
  constexpr std::int64_t most_probes = 127;  // the kernel's limit
  const std::int64_t seconds = std::chrono::ceil<std::chrono::seconds>(patience).count();
  const std::int64_t interval = (seconds + most_probes - 1) / most_probes;
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE,
             std::chrono::ceil<std::chrono::seconds>(idle).count());
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, seconds / interval);
}

connection_manager::connection_manager(const job& ranks, const reporter& log, options chosen,
                                       const std::vector<local_address>& addresses)
    : ranks_(ranks), log_(log), options_(chosen) {
  std::string remedy;
  std::vector<std::string> failures;
  for (const local_address& own : addresses) {
    try {
      listen_on(own.address);
    } catch (const std::system_error& problem) {
      failures.push_back(fmt::format("{}: {}", own.address.to_string(), problem.what()));
      log_.log(verbosity::connections, "cannot listen on {}", failures.back());
      if (problem.code().value() == EMFILE) remedy = "Raise the limit on open files (ulimit -n).";
      if (problem.code().value() == EADDRINUSE || problem.code().value() == EACCES) {
        remedy = "Choose other ports with transport.tcp.first_port and port_count.";
      }
    }
  }
  if (listeners_.empty()) {
    const std::string ports =
        options_.first_port == 0
            ? ""
            : fmt::format(" on any port from {} to {}", options_.first_port, options_.last_port);
    throw failure({"tcp.cannot_listen",
                   fmt::format("cannot listen{} ({})", ports, joined(failures, "; ")), remedy});
  }
}

void connection_manager::listen_on(const asio::ip::address& address) {
  for (int port = options_.first_port;; ++port) {
    const endpoint point(address, static_cast<std::uint16_t>(port));
    acceptor listener(context_);
    assign(listener, point.protocol(), new_socket(point.protocol()));
    // Or the connections of a job that has just ended would keep a narrow range from the next.
    set_option(listener.native_handle(), SOL_SOCKET, SO_REUSEADDR, port != 0 ? 1 : 0);
    asio::error_code problem;
    listener.bind(point, problem);
    if (!problem) listener.listen(acceptor::max_listen_connections, problem);
    if (problem == asio::error::address_in_use && port < options_.last_port) continue;
    if (problem) throw std::system_error(problem);
    log_.log(verbosity::connections, "listening on {}", name_of(listener.local_endpoint()));
    return listeners_.push_back(std::move(listener));
  }
}

std::vector<listening_point> connection_manager::points() const {
  std::vector<listening_point> all;
  for (const acceptor& listener : listeners_) {
    const endpoint point = listener.local_endpoint();
    all.push_back({point.address(), point.port()});
  }
  return all;
}

void connection_manager::start(watch_set& watched, connected_handler on_connected,
                               unreachable_handler on_unreachable) {
  watched_ = &watched;
  on_connected_ = std::move(on_connected);
  on_unreachable_ = std::move(on_unreachable);
  for (acceptor& listener : listeners_) watched.watch(listener.native_handle(), *this);
}

void connection_manager::stop() {
  close_listeners();
  for (const handshake_ptr& incoming : std::exchange(incoming_, {})) incoming->hang_up();
  for (const auto& [peer, call] : std::exchange(outgoing_, {})) call.attempt->hang_up();
}

void connection_manager::close_listeners() {
  for (acceptor& listener : listeners_) watched_->forget(listener.native_handle());
  listeners_.clear();
}

std::optional<asio::ip::address> connection_manager::address_of(int peer) const {
  const auto found = connected_.find(peer);
  return found == connected_.end() ? std::nullopt : std::optional(found->second);
}

int connection_manager::poll() {
  const auto handled = static_cast<int>(context_.poll());
  busy_ = !context_.stopped();  // It stops when it runs out of work.
  std::erase_if(incoming_, [](const handshake_ptr& each) { return each->has_ended(); });
  return handled;
}

void connection_manager::on_ready(std::uint32_t /*epoll_events*/) {
  try {
    for (acceptor& listener : listeners_) accept_from(listener);
  } catch (const std::system_error& problem) {
    // A caller that cannot be accepted would wait in vain, and keep the lane awake.
    close_listeners();
    log_.report({"tcp.cannot_accept",
                 fmt::format("no more TCP connections are accepted: {}", problem.what()),
                 "Each peer needs one open file; raise the limit (ulimit -n)."});
  }
  if (busy_) poll();
}

connection_manager::handshake_ptr connection_manager::new_handshake(
    handshake::failure_handler on_failure) {
  if (!std::exchange(busy_, true)) context_.restart();
  descriptor_handler& waker = *this;
  return std::make_shared<handshake>(context_, *watched_, waker, std::move(on_failure));
}

void connection_manager::accept_from(acceptor& listener) {
  endpoint remote;
  auto size = static_cast<socklen_t>(remote.capacity());
  const int accepted = ::accept4(listener.native_handle(), remote.data(), &size, socket_flags);
  const bool is_exhausted =
      errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM;
  // Any other failure means that nobody is waiting, or that one caller has given up.
  if (accepted < 0 && !is_exhausted) return;
  const std::size_t limit = static_cast<std::size_t>(ranks_.size) + stranger_limit;
  if (accepted < 0 ? !incoming_.empty() : incoming_.size() >= limit) {
    incoming_.front()->hang_up();  // if it is a rank, it calls again
    incoming_.pop_front();
    if (accepted < 0) return;
  }
  checked(accepted, "accept");

  handshake& incoming = *incoming_.emplace_back(
      new_handshake([this, remote](failure_kind /*kind*/, std::string_view why) {
        log_.log(verbosity::connections, "dropped a call from {}: {}", name_of(remote), why);
      }));
  incoming.adopt(accepted, remote);
  incoming.say(make_greeting(purpose::challenge));
  incoming.hear(options_.handshake,
                [this, &incoming](const greeting& heard) { answer(incoming, heard); });
}

void connection_manager::answer(handshake& incoming, const greeting& heard) {
  auto fault = fault_in(heard, ranks_, incoming.said());
  if (!fault && heard.kind != purpose::call) fault = "it answers a call that was not made";
  const int peer = heard.from;
  const auto own_call = outgoing_.find(peer);
  const bool own_call_stays =
      own_call != outgoing_.end() && own_call->second.has_greeted && ranks_.rank < peer;

  if (fault) {
    log_.log(verbosity::connections, "refused a call from {}: {}", name_of(incoming.remote()),
             *fault);
    incoming.say(make_greeting(purpose::refusal));
    incoming.hang_up();
  } else if (own_call_stays || connected_.contains(peer)) {
    incoming.say(make_greeting(ranks_, purpose::crossed, peer, heard));
    incoming.hang_up();
  } else {
    incoming.say(make_greeting(ranks_, purpose::welcome, peer, heard));
    establish(peer, incoming);
  }
}

duration connection_manager::attempt_limit() const {
  return std::min(options_.connect, longest_attempt);
}

void connection_manager::call(int peer, std::vector<listening_point> points) {
  if (connected_.contains(peer) || outgoing_.contains(peer)) return;
  std::stable_partition(points.begin(), points.end(), [this](const listening_point& each) {
    return !dead_ends_.contains(each.address);
  });
  outgoing_call& call = outgoing_[peer];
  for (const listening_point& each : points) call.candidates.push_back({each});
  call.rounds_left = (options_.connect + attempt_limit() - duration{1}) / attempt_limit();
  begin_round(peer);
}

void connection_manager::begin_round(int peer) {
  outgoing_call& call = outgoing_.at(peer);
  call.current = 0;
  call.round_end = std::chrono::steady_clock::now() + attempt_limit();
  --call.rounds_left;
  try_current_point(peer);
}

void connection_manager::try_current_point(int peer) {
  outgoing_call& call = outgoing_.at(peer);
  while (call.current < call.candidates.size() && call.candidates[call.current].is_hopeless) {
    ++call.current;
  }
  call.has_greeted = false;
  call.attempt = new_handshake([this, peer](failure_kind kind, std::string_view why) {
    on_attempt_failed(peer, kind, why);
  });
  if (call.current == call.candidates.size()) return end_round(peer);

  const listening_point& point = call.candidates[call.current].point;
  call.attempt->connect({point.address, point.port}, attempt_limit(), [this, peer] {
    handshake& attempt = *outgoing_.at(peer).attempt;
    keep_alive(attempt.socket(), options_.partition, options_.partition);
    attempt.hear(options_.handshake,
                 [this, peer](const greeting& heard) { on_challenge(peer, heard); });
  });
}

void connection_manager::end_round(int peer) {
  outgoing_call& call = outgoing_.at(peer);
  if (call.rounds_left > 0 && !std::ranges::all_of(call.candidates, &candidate::is_hopeless)) {
    return call.attempt->pause_until(call.round_end, [this, peer] { begin_round(peer); });
  }
  std::vector<std::string> failures;
  for (const candidate& each : call.candidates) failures.push_back(each.failure);
  const std::string why = failures.empty() ? "it has no address" : joined(failures, "; ");
  outgoing_.erase(peer);
  on_unreachable_(peer,
                  {"tcp.unreachable", fmt::format("cannot connect to rank {} ({})", peer, why),
                   "Check routes and firewalls, or name an interface that joins the hosts in "
                   "transport.tcp.interfaces."});
}

// From here on the peer may take the connection for made, so it is never given up for its silence.
void connection_manager::on_challenge(int peer, const greeting& heard) {
  if (const auto fault = fault_in_challenge(heard)) {
    return on_attempt_failed(peer, failure_kind::lasting, *fault);
  }
  outgoing_call& call = outgoing_.at(peer);
  call.has_greeted = true;
  call.attempt->say(make_greeting(ranks_, purpose::call, peer, heard));
  call.attempt->hear(std::nullopt, [this, peer](const greeting& reply) { on_answer(peer, reply); });
}

void connection_manager::on_answer(int peer, const greeting& heard) {
  handshake& attempt = *outgoing_.at(peer).attempt;
  if (const auto fault = fault_in(heard, ranks_, attempt.said())) {
    on_attempt_failed(peer, failure_kind::lasting, *fault);
  } else if (heard.from == peer && heard.kind == purpose::welcome) {
    establish(peer, attempt);
  } else if (heard.from == peer && heard.kind == purpose::crossed) {
    attempt.await_other_call(options_.handshake);
  } else {
    on_attempt_failed(peer, failure_kind::lasting, "its answer makes no sense");
  }
}

void connection_manager::on_attempt_failed(int peer, failure_kind kind, std::string_view why) {
  outgoing_call& call = outgoing_.at(peer);
  call.attempt->hang_up();
  candidate& tried = call.candidates[call.current++];
  tried.failure = fmt::format("{}: {}", name_of(call.attempt->remote()), why);
  tried.is_hopeless = kind == failure_kind::lasting;
  if (kind == failure_kind::passing) dead_ends_.insert(tried.point.address);
  if (kind == failure_kind::silence) call.rounds_left = std::max<std::int64_t>(call.rounds_left, 1);
  log_.log(verbosity::connections, "rank {} is not at {}", peer, tried.failure);
  try_current_point(peer);
}

void connection_manager::establish(int peer, handshake& finished) {
  log_.log(verbosity::connections, "connected to rank {} at {}", peer, name_of(finished.remote()));
  connected_[peer] = finished.remote().address();
  dead_ends_.erase(finished.remote().address());
  descriptor socket = finished.finish();
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  keep_alive(socket.get(), options_.partition, options_.partition);
  if (const auto own_call = outgoing_.extract(peer)) own_call.mapped().attempt->hang_up();
  on_connected_(peer, std::move(socket));
}

}  // namespace parley::detail::tcp
