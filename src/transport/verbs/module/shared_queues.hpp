#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "transport/verbs/module/buffer_pool.hpp"

namespace parley::detail::verbs {

/// What a work request carries as its id. A failed completion tells nothing else about it.
struct work_id {
  enum class kind : std::uint8_t { receive, receive_greeting, greeting, packet, piece, last_piece };
  static constexpr std::uint16_t no_buffer = UINT16_MAX;

  std::int32_t peer = 0;
  std::uint16_t buffer = no_buffer;
  kind what = kind::receive;
  /// The slots of the send queue that its completion frees; zero if it asked for none.
  std::uint8_t slots = 0;

  [[nodiscard]] std::uint64_t packed() const noexcept {
    return std::bit_cast<std::uint64_t>(*this);
  }
};

/// All that the connections of a port share: pinned buffers, the completion queue, the queue pair
/// for greetings, and the receive queue if the device can share one.
class shared_queues {
 public:
  /// Throws `failure`.
  shared_queues(const open_port& port, pinner& pins, const tuning& tuned, const job& ranks);

  /// A reliable queue pair in its first state, with `depth` slots to send from. Throws `failure`.
  handle<ibv_qp> make_queue_pair(std::uint32_t depth, std::uint32_t& inline_limit);

  // Sending. Each request reserves a completion, even if it asks for none: when a queue pair fails,
  // all of its requests complete, and an overrun would destroy the completion queue.

  [[nodiscard]] bool has_send_buffer() const noexcept { return !free_buffers_.empty(); }
  [[nodiscard]] bool has_completion() const noexcept { return free_completions_ != 0; }
  void reserve_completion() noexcept { --free_completions_; }

  /// If so, each request must ask for its completion, or quiet connections could hold them all.
  [[nodiscard]] bool lacks_completions() const noexcept {
    return free_completions_ < send_completions_ / 2;
  }

  /// Copies both parts into a free buffer, which `id` holds until `retire`.
  ibv_sge stage_for_sending(work_id& id, bytes_view first, bytes_view second) noexcept;

  /// The buffer that `id` holds. It keeps its contents until it is staged again.
  [[nodiscard]] bytes_view staged(work_id id) const noexcept {
    return {buffers_.start_of(id.buffer), buffers_[id.buffer].length};
  }

  /// Returns what a finished send had taken.
  void retire(work_id id) noexcept {
    if (id.buffer != work_id::no_buffer) free_buffers_.push_back(id.buffer);
    free_completions_ += id.slots;
  }

  /// Takes a send buffer and a completion. Returns an error number.
  [[nodiscard]] int post_greeting(const greeting& message, ibv_ah& route,
                                  std::uint32_t remote_greeter) noexcept;
  [[nodiscard]] std::uint32_t greeter() const noexcept { return greeter_->qp_num; }

  // Receiving.

  /// Posts the receives for a new connection's first `credits`. Throws `failure`.
  void provide_for(ibv_qp& pair, int peer, std::uint32_t credits);

  /// Posts up to `wanted` more for a busy one, and returns their number.
  std::uint32_t provide_more(ibv_qp& pair, int peer, std::uint32_t wanted);

  /// What a successful receive brought. It is valid until its buffer is posted again.
  [[nodiscard]] bytes_view received(const ibv_wc& done) const noexcept {
    return {buffers_.start_of(std::bit_cast<work_id>(done.wr_id).buffer), done.byte_len};
  }

  // These return an error number.

  /// For a buffer of the shared queue. It posts several at once, and has spare ones meanwhile.
  [[nodiscard]] int post_soon(work_id id) noexcept {
    unposted_parts_[unposted_] = buffers_[id.buffer];
    unposted_requests_[unposted_].wr_id = id.packed();
    return ++unposted_ == receives_in_a_batch ? post_batch() : 0;
  }

  [[nodiscard]] int post_receive(work_id id, ibv_qp* pair) noexcept;
  [[nodiscard]] int await_greeting(work_id id) noexcept { return post_receive(id, greeter_.get()); }

  [[nodiscard]] bool shares_receives() const noexcept { return receives_ != nullptr; }
  [[nodiscard]] ibv_cq* completions() const noexcept { return completions_.get(); }
  [[nodiscard]] ibv_comp_channel* channel() const noexcept { return channel_.get(); }

 private:
  static constexpr std::uint32_t receives_in_a_batch = 16;

  int post_batch() noexcept;
  void make_greeter(const std::vector<std::uint16_t>& buffers);
  std::uint32_t add_receives(ibv_qp& pair, int peer, std::uint32_t wanted);

  const open_port& port_;
  std::uint32_t datagram_key_;
  std::uint32_t most_credits_;
  std::uint32_t send_completions_;
  std::uint32_t free_completions_;
  std::uint32_t room_for_receives_ = 0;  // in the completion queue, and in the shared receive queue
  std::uint32_t spare_receives_ = 0;     // the part of that which busy peers may take
  std::uint32_t inline_limit_;
  buffer_pool buffers_;
  std::vector<std::uint16_t> free_buffers_;  // for sending
  std::array<ibv_sge, receives_in_a_batch> unposted_parts_{};
  std::array<ibv_recv_wr, receives_in_a_batch> unposted_requests_{};  // a chain of those
  std::uint32_t unposted_ = 0;
  handle<ibv_comp_channel> channel_;
  handle<ibv_cq> completions_;
  handle<ibv_srq> receives_;
  handle<ibv_qp> greeter_;
};

}  // namespace parley::detail::verbs
