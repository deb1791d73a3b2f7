#include "platform/tcp/handshake.hpp"

#include <fmt/format.h>

#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>

#include "config/parameter_text.hpp"

namespace parley::detail::tcp {

std::string name_of(const asio::ip::tcp::endpoint& point) {
  const std::string host = point.address().to_string();
  return point.address().is_v6() ? fmt::format("[{}]:{}", host, point.port())
                                 : fmt::format("{}:{}", host, point.port());
}

int new_socket(const asio::ip::tcp& protocol) {
  return checked(::socket(protocol.family(), SOCK_STREAM | socket_flags, 0), "socket");
}

handshake::handshake(asio::io_context& context, watch_set& watched, descriptor_handler& waker,
                     failure_handler on_failure)
    : socket_(context),
      timer_(context),
      watched_(watched),
      waker_(waker),
      on_failure_(std::move(on_failure)) {}

void handshake::adopt(int accepted, const asio::ip::tcp::endpoint& remote) {
  remote_ = remote;
  assign(socket_, remote.protocol(), accepted);
}

void handshake::connect(const asio::ip::tcp::endpoint& remote, duration limit,
                        std::function<void()> then) try {
  adopt(new_socket(remote.protocol()), remote);
  watched_.watch(socket_.native_handle(), waker_, EPOLLOUT);
  limit_step(limit, failure_kind::passing, "no connection");
  socket_.async_connect(
      remote, [self = shared_from_this(), next = std::move(then)](const asio::error_code& problem) {
        if (self->goes_on(problem)) next();
      });
} catch (const std::system_error& problem) {
  remote_ = remote;
  asio::post(timer_.get_executor(),
             [self = shared_from_this(), code = problem.code()] { self->goes_on(code); });
}

void handshake::say(const greeting& said) {
  said_ = said;
  asio::error_code ignored;
  asio::write(socket_, asio::buffer(&said, sizeof said), ignored);
}

void handshake::hear(std::optional<duration> limit, std::function<void(const greeting&)> then) {
  watched_.watch(socket_.native_handle(), waker_, EPOLLIN);
  timer_.expires_at(asio::steady_timer::time_point::max());
  if (limit) limit_step(*limit, failure_kind::silence, "connected, but no greeting");
  asio::async_read(socket_, asio::buffer(&heard_, sizeof heard_),
                   [self = shared_from_this(), next = std::move(then)](
                       const asio::error_code& problem, std::size_t /*size*/) {
                     if (self->goes_on(problem)) next(self->heard_);
                   });
}

void handshake::await_other_call(duration limit) {
  close_socket();
  limit_step(limit, failure_kind::silence, "the peer promised a call of its own, but none came");
}

void handshake::pause_until(std::chrono::steady_clock::time_point end, std::function<void()> then) {
  timer_.expires_at(end);
  timer_.async_wait([self = shared_from_this(), next = std::move(then)](const asio::error_code&) {
    if (!self->ended_) next();
  });
}

descriptor handshake::finish() {
  watched_.forget(socket_.native_handle());
  descriptor socket(socket_.release());
  hang_up();
  return socket;
}

void handshake::hang_up() noexcept {
  ended_ = true;
  close_socket();
  timer_.cancel();
}

void handshake::close_socket() noexcept {
  if (!socket_.is_open()) return;
  watched_.forget(socket_.native_handle());
  asio::error_code ignored;
  socket_.close(ignored);
}

void handshake::limit_step(duration limit, failure_kind kind, std::string_view what) {
  timer_.expires_after(limit);
  timer_.async_wait(
      [self = shared_from_this(), kind,
       why = fmt::format("{} within {}", what, to_text(limit))](const asio::error_code& cancelled) {
        // After a long pause in polling, a step's success and its timer fall due together. The
        // success comes first, and has moved the timer on.
        const bool is_due = self->timer_.expiry() <= asio::steady_timer::clock_type::now();
        if (!cancelled && !self->ended_ && is_due) self->fail(kind, why);
      });
}

bool handshake::goes_on(const asio::error_code& problem) {
  if (ended_) return false;
  if (problem) {
    fail(problem == asio::error::connection_refused ? failure_kind::lasting : failure_kind::passing,
         problem == asio::error::eof ? "it hung up" : problem.message());
  }
  return !problem;
}

void handshake::fail(failure_kind kind, std::string_view why) {
  hang_up();
  on_failure_(kind, why);
}

}  // namespace parley::detail::tcp
