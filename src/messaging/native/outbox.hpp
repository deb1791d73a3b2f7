#pragma once

#include <deque>
#include <string>
#include <vector>

#include "messaging/native/wire.hpp"
#include "reactor/lane.hpp"

namespace parley::detail::native {

class outbox;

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
  outbox(lane& home, backlog& list, link& way)
      : link_(way), gathers_(way.traits.gathers), lane_(home), backlog_(list) {}

  [[nodiscard]] link& way() const noexcept { return link_; }
  [[nodiscard]] bool has_packets() const noexcept { return !packets_.empty(); }
  [[nodiscard]] bool empty() const noexcept { return packets_.empty() && streams_.empty(); }

  /// Returns null if the message has left. Otherwise it borrows `data` until the result completes.
  operation* send(header head, bytes_view data) {
    if (packets_.empty() && !joins_a_burst() && link_.try_send(head.bits, data, false)) [[likely]] {
      return nullptr;
    }
    return send_later(head, data);
  }

  /// Sends a packet that nobody waits for, keeping a copy if it must.
  void post(header head, bytes_view payload = {});

  /// Sends `data` to the peer's stream, after all earlier streams, and then completes `sender`.
  void stream(bytes_view data, operation& sender);

  /// Fails all that waits, and drops what is posted from now on.
  void close(errc cause);

  void list_transfers(int peer, std::vector<open_transfer>& all) const;

 private:
  friend class backlog;

  struct waiting_packet {
    header head;
    operation* sender;  // if null, the payload is `copy`
    bytes_view borrowed;
    std::string copy;
  };

  struct waiting_stream {
    operation* sender;
    bytes_view rest;
  };

  // Where a send is a system call, only the first between two polls leaves at once. The others
  // wait for the next poll, and leave together.
  bool joins_a_burst() noexcept {
    if (!gathers_) return false;
    const std::uint64_t polls = lane_.polling().application_polls();
    return std::exchange(polls_at_last_send_, polls) == polls;
  }

  operation* send_later(header head, bytes_view data);
  void enlist();
  int drain_packets();
  int drain_streams();

  link& link_;
  bool gathers_;
  bool is_listed_ = false;
  bool is_closed_ = false;
  std::deque<waiting_packet> packets_;
  std::deque<waiting_stream> streams_;
  std::uint64_t polls_at_last_send_ = UINT64_MAX;
  lane& lane_;
  backlog& backlog_;
};

}  // namespace parley::detail::native
