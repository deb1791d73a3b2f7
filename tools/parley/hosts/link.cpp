#include "hosts/link.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/archive.hpp"
#include "parley/component/job.hpp"

namespace parley::tool {

std::string link_version() {
  return fmt::format("{} (protocol {})", PARLEY_VERSION, detail::wire_version);
}

// The kernels ask each other every second. The options fail on a socket within one host, which
// needs none.
host_link::host_link(detail::descriptor socket) : socket_(std::move(socket)) {
  constexpr int most_probes = 127;
  for (const auto& [level, name, value] :
       std::initializer_list<std::array<int, 3>>{{IPPROTO_TCP, TCP_NODELAY, 1},
                                                 {SOL_SOCKET, SO_KEEPALIVE, 1},
                                                 {IPPROTO_TCP, TCP_KEEPIDLE, 1},
                                                 {IPPROTO_TCP, TCP_KEEPINTVL, 1},
                                                 {IPPROTO_TCP, TCP_KEEPCNT, most_probes}}) {
    ::setsockopt(socket_.get(), level, name, &value, sizeof value);
  }
}

void host_link::send(const link_frame& frame) {
  if (end_) return;
  const bool was_flushed = unsent_.empty();
  detail::encoder out;
  detail::encode_value(out, frame);
  unsent_ += detail::as_text(out.framed().bytes);
  if (was_flushed) flush();
}

// A failure shows in `receive`, after the last frames that have come.
void host_link::flush() {
  const auto sent =
      ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) unsent_.erase(0, static_cast<std::size_t>(sent));
  if (sent < 0 && errno != EAGAIN && errno != EINTR) unsent_.clear();
}

void host_link::watch(waiter& turn, const receiver& take) {
  if (!unsent_.empty()) turn.when_ready(socket_.get(), POLLOUT, [this] { flush(); });
  turn.when_ready(socket_.get(), POLLIN, [this, take] { receive(take); });
}

void host_link::receive(const receiver& take) {
  std::array<char, 65536> chunk;
  const auto size = ::recv(socket_.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (size <= 0)
    return break_off(size == 0 || errno == ECONNRESET ? "its agent has ended"
                                                      : std::generic_category().message(errno));
  unread_.append(chunk.data(), static_cast<std::size_t>(size));
  detail::bytes_view rest = detail::bytes_of(std::as_const(unread_));
  for (detail::argument_frame next; (next = detail::first_frame(rest)).size != 0;
       rest = rest.subspan(next.size)) {
    auto frame = detail::unpack<link_frame>(detail::as_text(next.contents));
    if (frame.kind == link_frame::purpose::ping) {
      send({link_frame::purpose::pong});
    } else if (frame.kind == link_frame::purpose::pong) {
      awaits_pong_ = false;
    } else {
      take(frame);
    }
  }
  unread_.erase(0, unread_.size() - rest.size());
}

void host_link::limit_silence(clock::duration limit, waiter& turn) {
  if (end_) return;
  const auto now = clock::now();
  if (now >= heard_at_ + limit) {
    tcp_info state{};  // stays zero within one host
    socklen_t size = sizeof state;
    ::getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &state, &size);
    heard_at_ = now - std::chrono::milliseconds(
                          std::min(state.tcpi_last_ack_recv, state.tcpi_last_data_recv));
  }
  if (now >= heard_at_ + limit)
    break_off(fmt::format("it has not answered for {} s",
                          std::chrono::round<std::chrono::seconds>(now - heard_at_).count()));
  turn.wake_by(heard_at_ + limit);  // at once, if it has broken
}

void host_link::limit_stall(clock::duration limit, waiter& turn) {
  if (end_) return;
  const auto now = clock::now();
  if (!awaits_pong_ && now >= pinged_at_ + std::chrono::seconds(1)) {
    send({link_frame::purpose::ping});
    pinged_at_ = now;
    awaits_pong_ = true;
  }
  // The answer may have come while this process was itself stopped.
  pollfd unread{socket_.get(), POLLIN};
  if (awaits_pong_ && now >= pinged_at_ + limit && ::poll(&unread, 1, 0) == 0)
    break_off("its agent is stopped or stuck");
  turn.wake_by(pinged_at_ + (awaits_pong_ ? limit : std::chrono::seconds(1)));
}

void host_link::break_off(std::string cause) {
  end_ = std::move(cause);
  unsent_.clear();
  socket_.close();
}

}  // namespace parley::tool
