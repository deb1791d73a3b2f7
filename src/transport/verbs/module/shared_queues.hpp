#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <vector>

#include "transport/verbs/entry.hpp"
#include "transport/verbs/module/open_port.hpp"

namespace parley::detail::verbs {

/// What a work request carries as its id. A failed completion tells nothing else about it.
struct work_id {
  enum class kind : std::uint8_t { receive, greeting, packet, piece, last_piece };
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

/// All that the connections of a port share: pinned buffers, the receive queue, the completion
/// queue and the queue pair for greetings. Its size does not depend on the number of peers.
class shared_queues {
 public:
  /// Throws `failure`.
  shared_queues(const open_port& port, const tuning& tuned, const job& ranks);

  /// A reliable queue pair in its first state, with `depth` slots to send from. Throws `failure`.
  handle<ibv_qp> make_queue_pair(std::uint32_t depth, std::uint32_t& inline_limit) const;

  // Sending. A request that asks for a completion must reserve it, since an overrun would destroy
  // the completion queue.

  [[nodiscard]] bool has_send_buffer() const noexcept { return !free_buffers_.empty(); }
  [[nodiscard]] bool has_completion() const noexcept { return free_completions_ != 0; }
  void reserve_completion() noexcept { --free_completions_; }

  /// Copies both parts into a free buffer, which `id` holds until `retire`.
  ibv_sge stage_for_sending(work_id& id, bytes_view first, bytes_view second) noexcept;

  /// The buffer that `id` holds. It keeps its contents until it is staged again.
  [[nodiscard]] bytes_view staged(work_id id) const noexcept {
    return {buffer_at(id.buffer), buffer_size_};
  }

  /// Returns what a finished send had taken.
  void retire(work_id id) noexcept;

  /// Takes a send buffer and a completion. Returns an error number.
  [[nodiscard]] int post_greeting(const greeting& message, ibv_ah& route,
                                  std::uint32_t remote_greeter) noexcept;
  [[nodiscard]] std::uint32_t greeter() const noexcept { return greeter_->qp_num; }

  // Receiving.

  /// What a successful receive brought. It is valid until its buffer is posted again.
  [[nodiscard]] bytes_view received(const ibv_wc& done) const noexcept;

  /// Returns an error number.
  [[nodiscard]] int post_receive(std::uint16_t buffer) noexcept;

  [[nodiscard]] ibv_cq* completions() const noexcept { return completions_.get(); }
  [[nodiscard]] ibv_comp_channel* channel() const noexcept { return channel_.get(); }

 private:
  struct free_memory {
    void operator()(std::byte* memory) const noexcept { std::free(memory); }
  };

  void pin_buffers(std::size_t count);
  void make_greeter();
  [[nodiscard]] std::byte* buffer_at(std::uint16_t index) const noexcept {
    return memory_.get() + index * buffer_size_;
  }

  const open_port& port_;
  std::uint32_t datagram_key_;
  std::size_t buffer_size_;
  std::uint32_t free_completions_;
  std::vector<std::uint16_t> free_buffers_;
  std::unique_ptr<std::byte, free_memory> memory_;
  handle<ibv_mr> region_;
  handle<ibv_comp_channel> channel_;
  handle<ibv_cq> completions_;
  handle<ibv_srq> receives_;
  handle<ibv_qp> greeter_;
};

}  // namespace parley::detail::verbs
