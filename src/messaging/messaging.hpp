#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "messaging/flow_control.hpp"
#include "messaging/matcher.hpp"
#include "messaging/shuffled_arrivals.hpp"
#include "parley/component/component.hpp"
#include "parley/detail/operation.hpp"
#include "parley/verdict.hpp"

namespace parley::detail {

/// A larger message always waits for its receive.
inline constexpr std::size_t largest_eager = std::size_t{64} << 10U;

class packet_filler;

/// The users of active messages.
enum class active_channel : std::uint8_t {
  diagnostics,
  application,
  window,
  function,
  departure,
  collective,
  window_request,
  device_message,
  device_transfer,
  device_fold,
  device_mapping,
  device_access,
  retraction,
  count
};

/// Runs with the lane held, on any thread, and must not block. It may send. `payload` lives only
/// during the call.
using active_handler = std::function<void(int source, bytes_view payload)>;

/// A send that is incomplete, or a receive that has matched and is.
struct open_transfer {
  int peer;
  const operation* owner = nullptr;
  std::optional<match_key> unmatched = {};  ///< Of a send that may still wait for a receive.
  std::size_t bytes = 0;                    ///< Likewise.
  std::uint64_t name = 0;                   ///< Likewise; see `matcher::retract`.
};

/// Tagged and active messages between the ranks of a job. Every call comes with the lane held. This
/// class matches them and accounts for their credit, and a component moves them.
///
/// The caller owns a returned operation, which may be done already, and keeps it and its buffer
/// alive until `lane::complete`. A receive records the sender's whole size in `received`; if that
/// is more than its room, it consumes the message and fails with `errc::truncated`.
class messaging : public instance, private matcher::owner, private flow_control::owner {
 public:
  static constexpr std::string_view framework = "messaging";

  messaging(const activation& given, flow_control::terms credit);

  /// Returns null, and allocates nothing, if the message has left at once.
  virtual operation* send(match_key to, bytes_view data) = 0;

  /// The operation keeps the layout. Here and below, a buffer on a device is for `devices`.
  operation* send(match_key to, const const_buffer_view& data) {
    return data.is_one_run() ? send(to, data.run()) : send_strided(to, data);
  }

  /// Completes only once a receive has matched it.
  virtual operation* send_synchronously(match_key to, const const_buffer_view& data) = 0;

  /// Hands a message of this rank to itself straight to the matcher, if it can. That may complete a
  /// receive, so it is not for code that runs inside a poll.
  bool try_send_to_self(match_key to, const const_buffer_view& data);

  operation* receive(match_key from, writable_bytes buffer) {
    return matcher_.receive(from, buffer);
  }

  /// The operation keeps the layout.
  operation* receive(match_key from, const buffer_view& buffer) {
    return matcher_.receive(from, buffer);
  }

  /// Attaches `storage` to the operation, and asks it to `make_room` when a message matches.
  operation* receive(match_key from, std::unique_ptr<attachment> storage) {
    return matcher_.receive(from, std::move(storage));
  }

  /// Copies `payload`, of any size, and runs the channel's handler on `peer`, in the order of
  /// sending. It needs no credit, so the caller must bound what it has in flight.
  virtual void send_active(int peer, active_channel channel, bytes_view payload) = 0;

  /// Only if `uses_transports`: an active message that fits one packet of the peer's link, as
  /// `link::try_send` would send it.
  virtual bool try_send_active(int /*peer*/, active_channel /*channel*/, bytes_view /*payload*/,
                               bool /*more*/) {
    return false;
  }

  /// Likewise, as `link::try_fill` would.
  virtual bool try_fill_active(int /*peer*/, active_channel /*channel*/, std::size_t /*size*/,
                               packet_filler& /*source*/) {
    return false;
  }

  /// Set it before the lane is first polled: a message without a handler is dropped.
  void on_active(active_channel channel, active_handler handler) {
    handlers_.at(static_cast<std::size_t>(channel)) = std::move(handler);
  }

  /// The receives that have not matched, and the messages that no receive has taken.
  matcher& matching() noexcept { return matcher_; }
  [[nodiscard]] std::vector<open_transfer> open_transfers() const;

  /// It must have been set in the matcher.
  [[nodiscard]] device_messaging& devices() const noexcept { return *matcher_.devices; }

  /// Whether it can itself move one run on a device that is longer than `largest_eager`: that of
  /// `send_from_device`, or the room of a `receive_operation` that is just as long.
  [[nodiscard]] virtual bool takes_device_memory() const noexcept { return false; }
  virtual operation* send_from_device(match_key /*to*/, const const_buffer_view& /*data*/) {
    return nullptr;
  }

  /// Fails with `loss_of(peer)` all that waits for the peer, now and later, and drops the active
  /// messages to and from it. The messages that have arrived whole can still be received.
  virtual void lose(int peer) = 0;

  /// Whether it holds the `transport` framework open for the whole job. Needs no lane.
  [[nodiscard]] virtual bool uses_transports() const noexcept { return false; }

  /// The way to `peer`. It may have to start a connection to find out.
  virtual path path_to(int peer) = 0;

  [[nodiscard]] traffic_log& traffic() noexcept { return traffic_; }

  /// The most that unreceived messages may take up.
  [[nodiscard]] std::size_t most_bytes_held() const noexcept { return flow_.limit(); }

  /// How often a send or a post has had to wait for credit.
  std::uint64_t credit_stalls = 0;

 protected:
  lane& lane_;

  /// An engine notes what it sends. Arrivals are noted by its matcher, and by `deliver_active`.
  traffic_log traffic_;
  matcher matcher_{lane_, *this, traffic_};
  flow_control flow_;

  /// An engine takes its steps, and has it release a peer's messages before it loses that.
  shuffled_arrivals shuffled_{lane_};

  virtual operation* send_strided(match_key to, const const_buffer_view& data) = 0;
  [[nodiscard]] virtual std::vector<open_transfer> own_transfers() const = 0;

  /// A whole message has arrived.
  void on_eager(match_key key, bytes_view payload) {
    shuffled_.is_holding() ? hold_eager(key, payload) : match_eager(key, payload);
  }

  void release(int source, std::size_t bytes) final {
    flow_.release(source, bytes + message_overhead);
  }

  /// See `matcher::on_announced`.
  void on_announced(match_key key, std::size_t size, bytes_view ticket, bool lacks_credit);

  /// Calls `send(part, is_last)` for each part of an active message.
  template <class Send>
  void split_active(int peer, active_channel channel, bytes_view payload, std::size_t limit,
                    Send send) {
    traffic_.note_active_send(peer, static_cast<int>(channel), payload.size());
    for (; payload.size() > limit; payload = payload.subspan(limit))
      send(payload.first(limit), false);
    send(payload, true);
  }

  /// Collects the parts of an active message, and runs its handler with the last.
  void deliver_active(std::size_t channel, int source, bytes_view part, bool is_last) {
    if (!is_last || !unfinished_.empty() || shuffled_.is_holding()) [[unlikely]] {
      return collect_active(channel, source, part, is_last);
    }
    run_handler(channel, source, part);
  }

 private:
  void match_eager(match_key key, bytes_view payload) {
    if (matcher_.on_eager(key, payload)) release(key.peer, payload.size());
  }

  [[gnu::cold]] void hold_eager(match_key key, bytes_view payload);
  void match_announced(match_key key, std::size_t size, bytes_view ticket, bool lacks_credit);
  void collect_active(std::size_t channel, int source, bytes_view part, bool is_last);

  void run_handler(std::size_t channel, int source, bytes_view whole) {
    traffic_.note_active_arrival(source, static_cast<int>(channel), whole.size());
    if (channel < handlers_.size() && handlers_[channel]) handlers_[channel](source, whole);
  }

  std::array<active_handler, static_cast<std::size_t>(active_channel::count)> handlers_;
  std::map<int, std::vector<std::byte>> unfinished_;  // by source
};

}  // namespace parley::detail
