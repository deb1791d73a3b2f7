#pragma once

#include <deque>
#include <string>
#include <vector>

#include "messaging/native/wire.hpp"
#include "messaging/send_operation.hpp"
#include "reactor/lane.hpp"

namespace parley::detail::native {

class outbox;

/// A run of this length is worth a system call of its own, and a shorter one is copied.
inline constexpr std::size_t shortest_streamed_run = std::size_t{16} << 10U;

/// The outboxes that hold something. The lane polls it only while there are any.
class backlog final : public event_source {
 public:
  backlog() { wants_poll = false; }

  void add(outbox& waiting) {
    waiting_.push_back(&waiting);
    wants_poll = true;
  }

  int poll() override;

 private:
  std::vector<outbox*> waiting_;
};

/// Everything on its way to one peer, in order, while the link has no room for it.
///
/// Completing an operation may start another send, so an entry leaves its queue first.
class outbox {
 public:
  outbox(lane& home, backlog& list, link& way, int peer)
      : link_(way), gathers_(way.traits.gathers), peer_(peer), lane_(home), backlog_(list) {}

  [[nodiscard]] link& way() const noexcept { return link_; }
  [[nodiscard]] bool has_packets() const noexcept { return !packets_.empty(); }
  [[nodiscard]] bool empty() const noexcept {
    return packets_.empty() && streams_.empty() && !owes_flush_;
  }

  // These return null if the message has left. Otherwise they borrow `data` until the result
  // completes.

  operation* send(header head, bytes_view data) {
    if (packets_.empty() && !joins_a_burst() && link_.try_send(head.bits, data, false)) [[likely]] {
      return nullptr;
    }
    return send_later(head, const_buffer_view(data), 0);
  }

  /// As many packets as it takes if `head` is a `packet::eager_part`, and otherwise one.
  operation* send(header head, const const_buffer_view& data);

  /// Sends a packet that nobody waits for, keeping a copy if it must.
  void post(header head, bytes_view payload = {}) {
    if (!packets_.empty() || !link_.try_send(head.bits, payload, false)) post_later(head, payload);
  }

  /// The same, but it may wait for the next poll to share a system call.
  void post_soon(header head, bytes_view payload = {});

  /// Sends its data to the peer's stream, after all earlier streams, and then completes `sender`.
  void stream(send_operation& sender);

  /// Fails all that waits, and drops what is posted from now on.
  void close(errc cause);

  void list_transfers(int peer, std::vector<open_transfer>& all) const;

 private:
  friend class backlog;

  struct waiting_packet {
    header head;
    send_operation* sender;  // if null, the payload is `copy`
    std::string copy;
  };

  // Where a send is a system call, only the first between two polls leaves at once. The others
  // wait for the next poll, and leave together.
  bool joins_a_burst() noexcept {
    if (!gathers_) return false;
    const std::uint64_t polls = lane_.polling().application_polls();
    return std::exchange(polls_at_last_send_, polls) == polls;
  }

  [[nodiscard]] std::size_t part_size_for(std::size_t whole) const noexcept;
  bool try_part(header head, const const_buffer_view& data, std::size_t& position, std::size_t size,
                bool more);
  bool try_rest(header head, const const_buffer_view& data, std::size_t& position, bool more);
  void post_later(header head, bytes_view payload);
  operation* send_later(header head, const const_buffer_view& data, std::size_t position);
  void enlist();
  int drain();
  int drain_packets();
  int drain_streams();

  link& link_;
  bool gathers_;
  int peer_;
  bool is_listed_ = false;
  bool is_closed_ = false;
  bool owes_flush_ = false;
  std::deque<waiting_packet> packets_;
  std::deque<send_operation*> streams_;
  std::uint64_t polls_at_last_send_ = UINT64_MAX;
  lane& lane_;
  backlog& backlog_;
};

}  // namespace parley::detail::native
