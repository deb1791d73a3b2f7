#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "reactor/lane.hpp"
#include "window/window.hpp"

namespace parley::detail {

/// Carries packets between ranks of the job, reliably and in order; see `link`.
class request_carrier {
 public:
  /// The same at both ends, and at least 256.
  virtual std::size_t packet_limit(int peer) = 0;
  virtual bool try_send(int peer, bytes_view packet, bool more) = 0;
  virtual void flush(int /*peer*/) {}

 protected:
  ~request_carrier() = default;
};

/// An access or a flush that its target is asked to do.
class request {
 public:
  /// The source has left and any result has come. This may run inside `request_exchange::submit`.
  virtual void on_served(errc failure) noexcept = 0;

  access wanted{};  ///< With its offset in bytes. A flush has no bytes.
  std::uint64_t window_id = 0;

 protected:
  ~request() = default;

 private:
  friend class request_exchange;

  std::size_t sent_ = 0;
  errc refusal_{};
};

/// Both ends of the requests that windows make of their targets' CPUs. Whoever polls a target's
/// lane serves them, in order: its application, or its progress actor. Use it with the lane held.
///
/// A request travels in pieces of one packet, each complete in itself. Only pieces with a result
/// and flushes are answered, and an origin limits those, which bounds the target's memory.
class request_exchange final : private event_source {
 public:
  /// Joins the lane until it is destroyed, which must not happen inside a poll.
  request_exchange(lane& home, request_carrier& carrier);
  request_exchange(const request_exchange&) = delete;
  request_exchange& operator=(const request_exchange&) = delete;
  ~request_exchange();

  void serve(std::uint64_t window_id, writable_bytes memory, const attached_memory* attached);
  void forget(std::uint64_t window_id) { served_.erase(window_id); }
  [[nodiscard]] bool serves_any() const noexcept { return !served_.empty(); }

  /// Borrows `asked` until its `on_served`.
  void submit(int peer, request& asked);

  /// Returns false if the packet makes no sense.
  bool on_packet(int source, bytes_view packet);

  /// Fails the requests to `peer`, which may be `any_rank`.
  void abandon(int peer, errc cause);

 private:
  struct head;

  struct awaited_piece {
    request* asked;
    std::size_t at;
    std::size_t size;
  };

  struct partner {
    int peer;
    std::size_t piece_limit;
    std::deque<request*> unsent = {};
    std::deque<awaited_piece> awaited = {};
    std::size_t awaited_cost = 0;
    std::deque<std::vector<std::byte>> unsent_answers = {};
    bool needs_flush = false;
    bool is_listed = false;
  };

  struct served_part {
    [[nodiscard]] std::byte* find(std::size_t offset, std::size_t bytes) const noexcept {
      if (attached != nullptr) return attached->find(offset, bytes);
      return offset <= memory.size() && bytes <= memory.size() - offset ? memory.data() + offset
                                                                        : nullptr;
    }

    writable_bytes memory;
    const attached_memory* attached;
    std::map<int, errc> refusals = {};  ///< By origin, until its next flush.
  };

  int poll() override;
  partner& partner_of(int peer);
  void enlist(partner& to);
  int pump(partner& to);
  bool send_piece(partner& to);
  bool on_answer(partner& from, const head& said, bytes_view data);
  bool on_request(partner& from, const head& said, bytes_view data);
  errc perform(int origin, const head& said, const access& wanted);

  lane& lane_;
  request_carrier& carrier_;
  std::unordered_map<int, partner> partners_;
  std::vector<partner*> listed_;  // those with something to send
  std::unordered_map<std::uint64_t, served_part> served_;
  std::vector<std::byte> packet_;  // the one that is being put together
};

}  // namespace parley::detail
