#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "parley/component/descriptor.hpp"
#include "parley/component/transport.hpp"
#include "parley/component/watch_set.hpp"

namespace parley::detail::tcp {

/// Precedes every payload on a connection.
struct frame {
  enum class content : std::uint32_t { packet = 1, stream };

  std::uint64_t header;  ///< Of a packet.
  std::uint32_t size;
  content kind;
};

inline constexpr std::size_t packet_limit = std::size_t{64} << 10U;
inline constexpr std::size_t stream_frame_limit = std::size_t{256} << 10U;

/// The link to one peer: frames over a non-blocking socket. It refuses to send until `open`.
///
/// A frame is taken whole or not at all. What the socket has no room for is kept, and until that
/// has left, the link refuses more. So it never holds a caller's buffer, and its own stay bounded.
class connection final : public link, private descriptor_handler {
 public:
  /// `on_writing` is called when `check_for_silence` has become necessary.
  connection(
      int rank, int peer, watch_set& watched, const reporter& log,
      std::function<void()> on_writing = [] {});

  void open(descriptor socket, packet_sink& sink);

  /// Reads once, and delivers what is complete. Returns whether anything had arrived.
  bool receive();

  /// Whether an arrival is reported through the watch set, as it is at first. That slows every
  /// arrival, and is not needed while `receive` is called all the time.
  void watch_input(bool wanted);

  /// Fails the connection if the peer's kernel has acknowledged nothing for that long. Returns
  /// whether to check again. `TCP_USER_TIMEOUT` would also fail one whose peer only does not read.
  bool check_for_silence(duration limit);

  /// From now on, the end of the connection is not a loss.
  void expect_end() noexcept { end_expected_ = true; }

  [[nodiscard]] bool has_output() const noexcept { return !output_.empty(); }

  bool try_send(std::uint64_t header, bytes_view payload, bool more) override;
  bool try_pack(std::uint64_t header, const const_buffer_view& data, std::size_t position,
                std::size_t size, bool more) override;
  void flush() override;
  std::size_t try_stream(bytes_view data) override;
  void close() noexcept override;

 private:
  void on_ready(std::uint32_t epoll_events) override;

  void keep(bytes_view bytes) { output_.insert(output_.end(), bytes.begin(), bytes.end()); }
  void write_out(bytes_view tail);
  void update_watch();

  bool receive_stream();
  std::size_t count_received(ssize_t result);
  void deliver_input();
  bytes_view deliver_stream(bytes_view bytes);
  writable_bytes stream_target();

  void broke(std::string_view why);
  void misread(std::string_view why);
  void fail(std::string_view code, std::string_view what, std::string_view remedy);

  descriptor socket_;
  bool has_room_ = false;  ///< Open, and not waiting for the socket to drain.
  bool watches_input_ = true;
  bool end_expected_ = false;
  bool is_closed_ = false;
  int rank_;
  int peer_;

  std::vector<std::byte> output_;
  std::optional<std::chrono::steady_clock::time_point> writing_since_;
  std::function<void()> on_writing_;

  std::vector<std::byte> input_;  ///< Grows with the packets that arrive.
  std::size_t input_size_ = 0;    ///< The start of a frame, between calls.
  std::size_t stream_left_ = 0;   ///< Of the current stream frame. While not 0, there is no input.

  packet_sink* sink_ = nullptr;
  watch_set& watched_;
  const reporter& log_;
};

}  // namespace parley::detail::tcp
