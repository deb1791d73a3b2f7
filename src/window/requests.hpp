#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "parley/component/transport.hpp"
#include "reactor/lane.hpp"
#include "window/request_tuner.hpp"
#include "window/segments.hpp"
#include "window/window.hpp"

namespace parley::detail {

/// Carries packets between ranks of the job, reliably and in order; see `link`.
class request_carrier {
 public:
  /// The same at both ends.
  virtual link_traits traits_for(int peer) = 0;
  virtual bool try_send(int peer, bytes_view packet, bool more) = 0;
  virtual bool try_fill(int /*peer*/, std::size_t /*size*/, packet_filler& /*source*/) {
    return false;
  }
  virtual void flush(int /*peer*/) {}

  /// Copies between `here` and an address of a peer on this host, if the kernel allows that.
  virtual bool copy_with(int /*peer*/, std::uint64_t /*address*/, writable_bytes /*here*/,
                         bool /*reads*/) {
    return false;
  }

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
  std::size_t position = 0;      ///< The bytes before it are dealt with.
  bool is_acknowledged = false;  ///< It is answered even if it has no result.
  bool is_delegated = false;     ///< A plain put or get, for which the target calls the kernel.

 protected:
  ~request() = default;

 private:
  friend class request_exchange;

  errc refusal_{};
};

/// Both ends of the requests that windows make of their targets' CPUs. Whoever polls a target's
/// lane serves them, in order: its application, or its progress actor. Use it with the lane held.
///
/// A request travels in pieces of one packet, each complete in itself. Only pieces with a result
/// and flushes are answered, and an origin limits those, which bounds the target's memory.
class request_exchange final : private event_source {
 public:
  /// One peer, for all windows.
  class partner {
   public:
    partner(int peer, std::size_t piece_limit, bool pipelines)
        : peer_(peer), piece_limit_(piece_limit), pipelines_(pipelines) {}

    /// Whether all requests are known to have taken effect.
    [[nodiscard]] bool is_settled() const noexcept {
      return !has_unconfirmed_writes_ && awaited_.empty() && unsent_.empty();
    }

    request_tuner tuner;
    bool may_delegate = true;

    /// Some writes count as complete, though they may be on their way. Nothing may overtake them.
    bool must_keep_order = false;

   private:
    friend class request_exchange;

    struct awaited_piece {
      request* asked;
      std::size_t at;
      std::size_t size;
      std::size_t result_size;
    };

    /// For an access of so many bytes.
    [[nodiscard]] std::size_t piece_size_for(std::size_t whole) const noexcept;

    int peer_;
    std::size_t piece_limit_;
    bool pipelines_;
    std::deque<request*> unsent_;
    std::deque<awaited_piece> awaited_;
    std::size_t awaited_cost_ = 0;
    clock::time_point waiting_since_{};
    std::deque<std::vector<std::byte>> unsent_answers_;
    bool has_unconfirmed_writes_ = false;
    bool needs_flush_ = false;
    bool is_listed_ = false;
  };

  /// A part of this rank's.
  struct served_part {
    [[nodiscard]] std::byte* find(std::size_t offset, std::size_t bytes) const noexcept {
      if (attached != nullptr) return attached->find(offset, bytes);
      return offset <= memory.size() && bytes <= memory.size() - offset ? memory.data() + offset
                                                                        : nullptr;
    }

    writable_bytes memory;
    const attached_memory* attached;
    exclusion guard;
    std::map<int, errc> refusals = {};  ///< By origin, until its next flush.
  };

  /// Joins the lane until it is destroyed, which must not happen inside a poll.
  request_exchange(lane& home, request_carrier& carrier);
  request_exchange(const request_exchange&) = delete;
  request_exchange& operator=(const request_exchange&) = delete;
  ~request_exchange();

  void serve(std::uint64_t window_id, served_part part) {
    served_.emplace(window_id, std::move(part));
  }
  void forget(std::uint64_t window_id) { served_.erase(window_id); }
  [[nodiscard]] bool serves_any() const noexcept { return !served_.empty(); }

  /// It stays where it is.
  partner& partner_of(int peer);

  /// Sends a plain access without a result, if it is one piece and can leave now.
  bool try_write(partner& to, std::uint64_t window_id, const access& wanted);

  /// Borrows `asked` until its `on_served`.
  void submit(partner& to, request& asked);

  /// Returns false if the packet makes no sense.
  bool on_packet(int source, bytes_view packet);

  /// Fails the requests to `peer`, which may be `any_rank`.
  void abandon(int peer, errc cause);

  /// Room for two pieces, for a caller that does not poll meanwhile.
  writable_bytes scratch();

 private:
  struct head;

  int poll() override;
  void enlist(partner& to);
  int pump(partner& to);
  bool send_piece(partner& to);
  bool on_answer(partner& from, const head& said, bytes_view data);
  bool on_request(partner& from, const head& said, bytes_view data);
  errc find_place(const served_part& part, const access& wanted, std::byte*& start) const;

  /// `write` is given the room for the `size` bytes behind the head.
  template <class Write>
  bool try_send(partner& to, const head& said, std::size_t size, bool may_wait, Write write);

  /// Likewise, but it calls `write` exactly once.
  template <class Write>
  void answer(partner& from, errc failure, std::size_t size, Write write);
  void answer(partner& from, errc failure);
  bool is_in_background() noexcept;

  lane& lane_;
  request_carrier& carrier_;
  std::unordered_map<int, partner> partners_;
  std::vector<partner*> listed_;  // those with something to send, or a wait to time
  std::unordered_map<std::uint64_t, served_part> served_;
  std::vector<std::byte> packet_;  // the one that is being put together
  std::vector<segment> segments_;  // of the piece at hand
  std::vector<std::byte> scratch_;
  std::uint64_t application_polls_seen_ = 0;
  std::uint64_t polls_when_seen_ = 0;
};

}  // namespace parley::detail
