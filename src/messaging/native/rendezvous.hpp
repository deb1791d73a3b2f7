#pragma once

#include <deque>
#include <vector>

#include "messaging/native/outbox.hpp"
#include "messaging/native/protocol_tuner.hpp"

namespace parley::detail::native {

/// The messages to and from one peer that wait at their sender until a receive has matched.
///
/// The receiver copies the bytes straight from the sender's buffer and answers `taken`. Where the
/// link cannot, the copy fails or the other way is faster, it answers `pull`, and the sender
/// streams them. A short message may come with its announcement, and is only answered `taken`.
/// Handlers of packets return false if the packet makes no sense.
class rendezvous final : private copy_observer {
 public:
  rendezvous(lane& home, outbox& out) : lane_(home), out_(out) {}

  /// `what` is `packet::announce` or `packet::stall`.
  operation* announce(packet what, match_key to, const const_buffer_view& data, enclosure enclosed);
  [[nodiscard]] bool can_enclose(std::size_t size) const noexcept;
  bool on_pull(bytes_view payload);
  bool on_taken(bytes_view payload);

  void fetch(receive_operation& matched, const announcement& message, bytes_view rest);
  [[nodiscard]] writable_bytes stream_target();
  void on_streamed(std::size_t bytes);
  bool on_bulk(bytes_view payload);

  [[nodiscard]] bool is_fetching() const noexcept { return !reads_.empty() || !pulls_.empty(); }

  void list_transfers(int peer, std::vector<open_transfer>& all) const;

  /// Fails all that is pending, and all that comes later. The link is closed already.
  void close(errc cause);
  [[nodiscard]] bool is_closed() const noexcept { return closed_for_ != errc{}; }

 private:
  struct announced {
    send_operation* sender;  // null if its number is free
    std::optional<remote_memory> exposed;
  };

  struct reading {
    receive_operation* taker;
    std::uint64_t number;
    std::size_t timed_bytes = 0;  ///< Zero unless the chooser wants to hear of it.
    std::size_t position = 0;
  };

  [[nodiscard]] send_operation* sender_of(std::uint64_t number) const noexcept;
  void retire(std::uint64_t number);
  void on_copied(bool succeeded) override;
  void pull(reading message);
  void advance(std::size_t bytes);
  void confirm(reading message);
  void end(reading message);

  lane& lane_;
  outbox& out_;
  errc closed_for_{};
  std::vector<announced> announced_;  // by number
  std::vector<std::uint32_t> free_numbers_;
  std::deque<reading> reads_;
  std::deque<reading> pulls_;
  std::unique_ptr<std::byte[]> landing_;  // takes a stream's bytes for a room with short runs
  bool streams_to_landing_ = false;
  protocol_tuner tuner_;
};

}  // namespace parley::detail::native
