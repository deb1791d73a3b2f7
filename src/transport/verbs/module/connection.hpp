#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <vector>

#include "transport/verbs/module/shared_queues.hpp"

namespace parley::detail::verbs {

class connection;

/// What the transport lends to its connections.
struct surroundings {
  const job& ranks;
  reporter log;
  tuning tuned;
  open_port port;
  pinner pins{port, tuned.cache_limit};
  shared_queues queues{port, pins, tuned, ranks};
  /// Connections with something to post that found no room. Each completion may make some.
  std::vector<connection*> stalled = {};
  bool winding_down = false;

  // Clearing a request would cost a small message as much as filling it in.
  std::array<ibv_sge, 2> packet_parts = {};
  ibv_send_wr packet_request{.sg_list = packet_parts.data(), .opcode = IBV_WR_SEND_WITH_IMM};
};

/// A reliable queue pair to one peer. Once it has failed or is closed, it does nothing.
class connection final : public link {
 public:
  /// `agreed` is the peer's address, with limits that both ends can keep.
  connection(surroundings& shared, int peer, const port_address& agreed);

  bool try_send(std::uint64_t header, bytes_view payload, bool more) override;
  std::optional<remote_memory> expose(bytes_view memory) override;
  void withdraw(remote_memory exposed) noexcept override;
  direct_access::outcome access(const direct_access& wanted, copy_observer& observer) override;
  void close() noexcept override;

  // The handshake; see `greeting`.

  void greet();
  void on_greeting(const greeting& message);
  [[nodiscard]] bool is_connecting() const noexcept { return !closed_ && stage_ != stage::open; }

  // Completions.

  void on_received(const ibv_wc& done, packet_sink& sink);
  void on_sent(work_id id);
  void fail(const finding& cause);

  /// Posts what is due: a greeting, pieces of copies, credits.
  void advance();

  /// The same, for a connection that was taken off the list of stalled ones.
  void resume() {
    is_stalled_ = false;
    advance();
  }

  /// Whether the peer has acknowledged all that was sent.
  [[nodiscard]] bool is_idle() const noexcept;

  /// Zero if it could not be made.
  [[nodiscard]] std::uint32_t queue_pair() const noexcept { return pair_ ? pair_->qp_num : 0; }

  /// Null once it is closed.
  [[nodiscard]] ibv_qp* receiving_pair() const noexcept { return closed_ ? nullptr : pair_.get(); }
  [[nodiscard]] int peer() const noexcept { return peer_; }

 private:
  /// An RDMA read, write or atomic. A small one passes through a send buffer.
  struct copy {
    direct_access wanted;
    registration local;
    copy_observer* observer;
    std::size_t posted = 0;
  };

  void make_ready(std::uint32_t remote_queue_pair);
  void make_open();
  bool post_what_is_due();
  bool post_greeting();
  [[nodiscard]] bool has_slot() const noexcept;
  bool post(ibv_send_wr& request, work_id id, bool needs_completion);
  bool on_refused(const ibv_send_wr& request, int error);
  bool try_staged(std::uint64_t header, bytes_view payload);
  bool post_packet(int parts, std::uint16_t buffer);
  bool post_piece(copy& next);
  registration pin_for_transfer(bytes_view memory, bool is_written);
  bool on_unusual(const ibv_wc& done);

  surroundings& shared_;
  int peer_;
  port_address agreed_;
  stage stage_ = stage::created;
  bool closed_ = false;
  bool is_open_ = false;  // it has reached that stage, and is not closed
  bool greeting_due_ = false;
  bool is_stalled_ = false;

  std::uint32_t inline_limit_ = 0;
  std::uint32_t free_slots_;
  std::uint8_t unsignalled_ = 0;  // requests since the last that asked for a completion
  std::uint32_t credits_;
  std::uint32_t window_;  // the credits that the peer has in all
  std::uint32_t credits_owed_ = 0;

  std::deque<copy> copies_;  // they complete in this order
  std::size_t copies_posted_ = 0;
  std::unordered_multimap<std::uint32_t, registration> exposed_;  // by key
  handle<ibv_ah> greeting_route_;
  handle<ibv_qp> pair_;
};

}  // namespace parley::detail::verbs
