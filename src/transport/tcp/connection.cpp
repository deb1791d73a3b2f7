#include "transport/tcp/connection.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace parley::detail::tcp {
namespace {

/// Up to this size, copying a payload behind its header is cheaper than a second `iovec`.
constexpr std::size_t copy_limit = 2048;
constexpr std::size_t gather_limit = std::size_t{32} << 10U;
constexpr std::size_t first_input_size = 4096;
constexpr std::size_t largest_input_size = sizeof(frame) + packet_limit;

iovec part(bytes_view bytes) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): `iovec` serves both directions
  return {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

ssize_t send_both(int socket, bytes_view head, bytes_view tail) {
  if (tail.empty()) return ::send(socket, head.data(), head.size(), MSG_NOSIGNAL);
  std::array parts{part(head), part(tail)};
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  return ::sendmsg(socket, &message, MSG_NOSIGNAL);
}

bool is_passing(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

connection::connection(int rank, int peer, watch_set& watched, const reporter& log,
                       std::function<void()> on_writing)
    : link({.packet_limit = packet_limit, .gathers = true, .streams = true}),
      rank_(rank),
      peer_(peer),
      on_writing_(std::move(on_writing)),
      watched_(watched),
      log_(log) {}

void connection::open(descriptor socket, packet_sink& sink) {
  if (is_closed_) return;
  socket_ = std::move(socket);
  sink_ = &sink;
  input_.resize(first_input_size);
  has_room_ = true;
  update_watch();
}

void connection::watch_input(bool wanted) {
  if (std::exchange(watches_input_, wanted) != wanted && socket_) update_watch();
}

void connection::update_watch() {
  if (!has_room_) {
    watched_.watch(socket_.get(), *this, EPOLLIN | EPOLLOUT);
  } else if (watches_input_) {
    watched_.watch(socket_.get(), *this, EPOLLIN);
  } else {
    watched_.forget(socket_.get());
  }
}

void connection::close() noexcept {
  if (socket_) watched_.forget(socket_.get());
  socket_.close();
  is_closed_ = true;
  has_room_ = false;
  output_.clear();
}

// The two ends see different causes. Their findings must be equal, to be printed as one.
void connection::broke(std::string_view why) {
  if (!end_expected_) log_.log(verbosity::connections, "lost rank {}: {}", peer_, why);
  fail("tcp.connection_lost", "broke",
       "Check that both are running, and the network between them.");
}

void connection::misread(std::string_view why) {
  fail("tcp.bad_frame", fmt::format("is corrupt: {}", why), {});
}

void connection::fail(std::string_view code, std::string_view what, std::string_view remedy) {
  close();
  if (end_expected_) return;
  log_.lost(peer_, {std::string(code),
                    fmt::format("the TCP connection between ranks {} and {} {}",
                                std::min(rank_, peer_), std::max(rank_, peer_), what),
                    std::string(remedy)});
}

void connection::on_ready(std::uint32_t epoll_events) {
  if ((epoll_events & EPOLLOUT) != 0 && has_output()) write_out({});
  if ((epoll_events & ~std::uint32_t{EPOLLOUT}) != 0) receive();
}

bool connection::try_send(std::uint64_t header, bytes_view payload, bool more) {
  if (!has_room_) return false;
  keep(encode(frame{header, static_cast<std::uint32_t>(payload.size()), frame::content::packet}));
  const bool gathering = more && output_.size() + payload.size() <= gather_limit;
  if (gathering || payload.size() <= copy_limit) keep(std::exchange(payload, {}));
  if (!gathering) write_out(payload);
  return true;
}

bool connection::try_pack(std::uint64_t header, const const_buffer_view& data, std::size_t position,
                          std::size_t size, bool more) {
  if (!has_room_) return false;
  keep(encode(frame{header, static_cast<std::uint32_t>(size), frame::content::packet}));
  output_.resize(output_.size() + size);
  data.pack(position, std::span(output_).last(size));
  if (!more || output_.size() > gather_limit) write_out({});
  return true;
}

void connection::flush() {
  if (has_room_ && has_output()) write_out({});
}

std::size_t connection::try_stream(bytes_view data) {
  if (!has_room_ || data.empty()) return 0;
  const std::size_t taken = std::min(data.size(), stream_frame_limit);
  keep(encode(frame{0, static_cast<std::uint32_t>(taken), frame::content::stream}));
  write_out(data.first(taken));
  return taken;
}

/// Sends the output and then `tail`, in one system call.
void connection::write_out(bytes_view tail) {
  const ssize_t result = send_both(socket_.get(), output_, tail);
  if (result < 0 && !is_passing(errno)) {
    broke(std::generic_category().message(errno));
    return;
  }
  const auto sent = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  const std::size_t of_output = std::min(sent, output_.size());
  output_.erase(output_.begin(), output_.begin() + static_cast<std::ptrdiff_t>(of_output));
  keep(tail.subspan(sent - of_output));

  if (!writing_since_) [[unlikely]] {
    writing_since_ = std::chrono::steady_clock::now();
    on_writing_();
  }

  // The kernel reports room only once there is plenty, so few frames are cut short and copied.
  if (has_room_ == has_output()) {
    has_room_ = !has_output();
    update_watch();
  }
}

bool connection::check_for_silence(duration limit) {
  if (!socket_ || !writing_since_) return false;
  int unacknowledged = 0;
  ::ioctl(socket_.get(), SIOCOUTQ, &unacknowledged);
  if (unacknowledged == 0 && !has_output()) {
    writing_since_.reset();
    output_.shrink_to_fit();
    return false;
  }
  tcp_info state{};
  socklen_t size = sizeof state;
  ::getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &state, &size);
  // While the peer's window is closed nothing counts as sent again, however rare its answers are.
  const duration silence = std::min<duration>(std::chrono::milliseconds{state.tcpi_last_ack_recv},
                                              std::chrono::steady_clock::now() - *writing_since_);
  if (state.tcpi_retransmits < 3 || silence < limit) return true;
  broke("nothing that is sent gets an answer");
  return false;
}

bool connection::receive() {
  if (!socket_) return false;
  if (stream_left_ != 0) return receive_stream();
  const std::size_t received = count_received(
      ::recv(socket_.get(), input_.data() + input_size_, input_.size() - input_size_, 0));
  if (received == 0) return false;
  input_size_ += received;
  deliver_input();
  return true;
}

/// Reads straight into the receiver's buffer, and beyond the frame's end only the next header, so
/// that the next frame goes straight there too.
bool connection::receive_stream() {
  const writable_bytes target = stream_target();
  if (target.empty()) return false;
  std::array parts{part(target), part(std::span{input_}.first(sizeof(frame)))};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = target.size() == stream_left_ ? 2U : 1U};
  const std::size_t received = count_received(::recvmsg(socket_.get(), &message, 0));
  if (received == 0) return false;

  const std::size_t streamed = std::min(received, target.size());
  stream_left_ -= streamed;
  input_size_ = received - streamed;
  sink_->on_streamed(peer_, streamed);
  deliver_input();
  return true;
}

std::size_t connection::count_received(ssize_t result) {
  if (result > 0) return static_cast<std::size_t>(result);
  if (result == 0) {
    broke("the peer closed it");
  } else if (!is_passing(errno)) {
    broke(std::generic_category().message(errno));
  }
  return 0;
}

void connection::deliver_input() {
  bytes_view rest = std::span{input_}.first(input_size_);
  // Any call of the sink may close the socket.
  while (socket_ && rest.size() >= sizeof(frame)) {
    frame next{};
    std::memcpy(&next, rest.data(), sizeof next);
    const bytes_view behind = rest.subspan(sizeof next);
    if (next.kind == frame::content::packet && next.size <= packet_limit) {
      if (behind.size() < next.size) break;
      rest = behind.subspan(next.size);
      sink_->on_packet(peer_, next.header, behind.first(next.size));
    } else if (next.kind == frame::content::stream && next.size <= stream_frame_limit) {
      stream_left_ = next.size;
      rest = deliver_stream(behind);
    } else {
      misread("a frame has an unknown kind or is too long");
    }
  }

  const bool was_full = input_size_ == input_.size() && stream_left_ == 0;
  input_size_ = rest.size();
  if (!rest.empty()) std::memmove(input_.data(), rest.data(), rest.size());
  if (was_full) input_.resize(std::min(input_.size() * 4, largest_input_size));
}

/// Copies the part of a stream frame that came with its header, and returns what follows it.
bytes_view connection::deliver_stream(bytes_view bytes) {
  while (socket_ && stream_left_ != 0 && !bytes.empty()) {
    const writable_bytes target = stream_target();
    if (target.empty()) break;
    const std::size_t size = std::min(target.size(), bytes.size());
    copy_bytes(target.data(), bytes.first(size));
    bytes = bytes.subspan(size);
    stream_left_ -= size;
    sink_->on_streamed(peer_, size);
  }
  return bytes;
}

/// Where the current frame goes on. Fails the connection if it is empty.
writable_bytes connection::stream_target() {
  const writable_bytes target = sink_->stream_target(peer_);
  if (target.empty()) misread("data arrived that no receive has asked for");
  return target.first(std::min(target.size(), stream_left_));
}

}  // namespace parley::detail::tcp
