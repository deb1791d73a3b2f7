#include "transport/tcp/switchboard.hpp"

#include <utility>

#include "core/spelling.hpp"

namespace parley::detail::tcp {
namespace {

using acceptor = asio::ip::tcp::acceptor;
using endpoint = asio::ip::tcp::endpoint;
using purpose = greeting::purpose;

/// How many silent callers are borne, beyond one for each rank, before the oldest is dropped.
constexpr std::size_t stranger_limit = 64;

}  // namespace

switchboard::switchboard(const job& ranks, const reporter& log, time_limits limits,
                         const std::vector<local_address>& addresses)
    : ranks_(ranks), log_(log), limits_(limits) {
  std::vector<std::string> failures;
  for (const local_address& own : addresses) {
    try {
      listen_on(own.address);
    } catch (const std::system_error& problem) {
      failures.push_back(fmt::format("{}: {}", own.address.to_string(), problem.what()));
      log_.log(verbosity::connections, "cannot listen on {}", failures.back());
    }
  }
  if (listeners_.empty()) {
    throw failure({"tcp.cannot_listen", fmt::format("cannot listen ({})", joined(failures, "; "))});
  }
}

void switchboard::listen_on(const asio::ip::address& address) {
  const endpoint any_port(address, 0);
  acceptor listener(context_);
  assign(listener, any_port.protocol(), new_socket(any_port.protocol()));
  listener.bind(any_port);
  listener.listen();
  log_.log(verbosity::connections, "listening on {}", name_of(listener.local_endpoint()));
  listeners_.push_back(std::move(listener));
}

std::vector<listening_point> switchboard::points() const {
  std::vector<listening_point> all;
  for (const acceptor& listener : listeners_) {
    const endpoint point = listener.local_endpoint();
    all.push_back({point.address(), point.port()});
  }
  return all;
}

void switchboard::start(watch_set& watched, connected_handler on_connected) {
  watched_ = &watched;
  on_connected_ = std::move(on_connected);
  for (acceptor& listener : listeners_) watched.watch(listener.native_handle(), *this);
}

void switchboard::stop() {
  close_listeners();
  for (const handshake_ptr& incoming : std::exchange(incoming_, {})) incoming->hang_up();
  for (const auto& [peer, call] : std::exchange(outgoing_, {})) call.attempt->hang_up();
}

void switchboard::close_listeners() {
  for (acceptor& listener : listeners_) watched_->forget(listener.native_handle());
  listeners_.clear();
}

std::optional<asio::ip::address> switchboard::address_of(int peer) const {
  const auto found = connected_.find(peer);
  return found == connected_.end() ? std::nullopt : std::optional(found->second);
}

int switchboard::poll() {
  const auto handled = static_cast<int>(context_.poll());
  busy_ = !context_.stopped();  // It stops when it runs out of work.
  std::erase_if(incoming_, [](const handshake_ptr& each) { return each->has_ended(); });
  return handled;
}

void switchboard::on_ready(std::uint32_t /*epoll_events*/) {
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

switchboard::handshake_ptr switchboard::new_handshake(handshake::failure_handler on_failure) {
  if (!std::exchange(busy_, true)) context_.restart();
  descriptor_handler& waker = *this;
  return std::make_shared<handshake>(context_, *watched_, waker, std::move(on_failure));
}

void switchboard::accept_from(acceptor& listener) {
  endpoint remote;
  auto size = static_cast<socklen_t>(remote.capacity());
  const int accepted = ::accept4(listener.native_handle(), remote.data(), &size, socket_flags);
  const bool is_exhausted =
      errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM;
  // Any other failure means that nobody is waiting, or that one caller has given up.
  if (accepted < 0 && !is_exhausted) return;
  checked(accepted, "accept");

  if (incoming_.size() >= static_cast<std::size_t>(ranks_.size) + stranger_limit) {
    incoming_.front()->hang_up();
    incoming_.pop_front();
  }
  handshake& incoming = *incoming_.emplace_back(new_handshake([this, remote](std::string_view why) {
    log_.log(verbosity::connections, "dropped a call from {}: {}", name_of(remote), why);
  }));
  incoming.adopt(accepted, remote);
  incoming.hear(limits_.handshake,
                [this, &incoming](const greeting& heard) { answer(incoming, heard); });
}

void switchboard::answer(handshake& incoming, const greeting& heard) {
  auto fault = fault_in(heard, ranks_);
  if (!fault && heard.kind != purpose::call) fault = "it answers a call that was not made";
  const int peer = heard.from;
  const auto own_call = outgoing_.find(peer);
  const bool own_call_stays =
      own_call != outgoing_.end() && own_call->second.has_greeted && ranks_.rank < peer;

  if (fault) {
    log_.log(verbosity::connections, "refused a call from {}: {}", name_of(incoming.remote()),
             *fault);
    incoming.say(make_greeting(ranks_, purpose::refusal, peer));
    incoming.hang_up();
  } else if (own_call_stays || connected_.contains(peer)) {
    incoming.say(make_greeting(ranks_, purpose::crossed, peer));
    incoming.hang_up();
  } else {
    incoming.say(make_greeting(ranks_, purpose::welcome, peer));
    establish(peer, incoming);
  }
}

void switchboard::call(int peer, std::vector<listening_point> points) {
  if (connected_.contains(peer)) return;
  outgoing_[peer].points = std::move(points);
  try_next_point(peer);
}

void switchboard::try_next_point(int peer) {
  outgoing_call& call = outgoing_.at(peer);
  if (call.failures.size() == call.points.size()) {
    const std::string why =
        call.points.empty() ? "it has no address but this host's own" : joined(call.failures, "; ");
    outgoing_.erase(peer);
    log_.lost(peer, {"tcp.unreachable", fmt::format("cannot connect to rank {} ({})", peer, why),
                     "Check routes and firewalls, or name an interface that joins the hosts in "
                     "transport.tcp.interfaces."});
    return;
  }
  const listening_point& point = call.points[call.failures.size()];
  call.has_greeted = false;
  call.attempt =
      new_handshake([this, peer](std::string_view why) { on_attempt_failed(peer, why); });
  call.attempt->connect({point.address, point.port}, limits_.connect,
                        [this, peer] { greet(peer); });
}

void switchboard::greet(int peer) {
  outgoing_call& call = outgoing_.at(peer);
  call.has_greeted = true;
  call.attempt->say(make_greeting(ranks_, purpose::call, peer));
  call.attempt->hear(limits_.handshake,
                     [this, peer](const greeting& heard) { on_answer(peer, heard); });
}

void switchboard::on_answer(int peer, const greeting& heard) {
  handshake& attempt = *outgoing_.at(peer).attempt;
  if (const auto fault = fault_in(heard, ranks_)) {
    on_attempt_failed(peer, *fault);
  } else if (heard.from == peer && heard.kind == purpose::welcome) {
    establish(peer, attempt);
  } else if (heard.from == peer && heard.kind == purpose::crossed) {
    attempt.await_other_call(limits_.handshake);
  } else {
    on_attempt_failed(peer, "its answer makes no sense");
  }
}

void switchboard::on_attempt_failed(int peer, std::string_view why) {
  outgoing_call& call = outgoing_.at(peer);
  call.attempt->hang_up();
  call.failures.push_back(fmt::format("{}: {}", name_of(call.attempt->remote()), why));
  log_.log(verbosity::connections, "rank {} is not at {}", peer, call.failures.back());
  try_next_point(peer);
}

void switchboard::establish(int peer, handshake& finished) {
  log_.log(verbosity::connections, "connected to rank {} at {}", peer, name_of(finished.remote()));
  connected_[peer] = finished.remote().address();
  descriptor socket = finished.finish();
  if (const auto own_call = outgoing_.extract(peer)) own_call.mapped().attempt->hang_up();
  on_connected_(peer, std::move(socket));
}

}  // namespace parley::detail::tcp
