#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "messaging/traffic_log.hpp"
#include "parley/component/bytes.hpp"
#include "parley/component/component.hpp"
#include "parley/detail/operation.hpp"
#include "parley/verdict.hpp"

namespace parley::detail {

/// Messages match only within one context. A group has several (see `traffic`).
inline constexpr std::uint32_t context_count = 1U << 24U;

/// The memory that an eager message takes at its receiver beyond its payload.
inline constexpr std::size_t message_overhead = 128;

/// Where a message goes, or which ones a receive accepts. It has been checked by the caller.
///
/// At 12 bytes g++ would assemble it on the stack to pass it. Reading that back waits for all
/// earlier stores, a send's cache miss among them, and halves the message rate.
struct alignas(8) match_key {
  std::uint32_t context;
  int peer;  ///< A rank of the job, or `any_rank`.
  int tag;   ///< Not negative, or `any_tag.value`.

  friend bool operator==(match_key, match_key) = default;
};

/// The users of active messages.
enum class active_channel : std::uint8_t {
  diagnostics,
  application,
  window,
  function,
  departure,
  collective,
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
};

class matcher;

/// Tagged and active messages between the ranks of a job. Every call comes with the lane held.
///
/// The caller owns a returned operation, which may be done already, and keeps it and its buffer
/// alive until `lane::complete`. A receive records the sender's whole size in `received`; if that
/// is more than its room, it consumes the message and fails with `errc::truncated`.
class messaging : public instance {
 public:
  static constexpr std::string_view framework = "messaging";

  explicit messaging(const activation& given);

  /// Returns null, and allocates nothing, if the message has left at once.
  virtual operation* send(match_key to, bytes_view data) = 0;

  /// Completes only once a receive has matched it.
  virtual operation* send_synchronously(match_key to, bytes_view data) = 0;

  virtual operation* receive(match_key from, writable_bytes buffer) = 0;

  /// Attaches `storage` to the operation, and asks it to `make_room` when a message matches.
  virtual operation* receive(match_key from, std::unique_ptr<attachment> storage) = 0;

  virtual operation* probe(match_key from) = 0;

  /// Copies `payload`, of any size, and runs the channel's handler on `peer`, in the order of
  /// sending. It needs no credit, so the caller must bound what it has in flight.
  virtual void send_active(int peer, active_channel channel, bytes_view payload) = 0;

  /// Set it before the lane is first polled: a message without a handler is dropped.
  void on_active(active_channel channel, active_handler handler) {
    handlers_.at(static_cast<std::size_t>(channel)) = std::move(handler);
  }

  /// The receives that have not matched, and the messages that no receive has taken.
  virtual matcher& matching() noexcept = 0;
  [[nodiscard]] virtual std::vector<open_transfer> open_transfers() const = 0;

  /// Fails with `loss_of(peer)` all that waits for the peer, now and later, and drops the active
  /// messages to and from it. The messages that have arrived whole can still be received.
  virtual void lose(int peer) = 0;

  /// Whether it holds the `transport` framework open for the whole job. Needs no lane.
  [[nodiscard]] virtual bool uses_transports() const noexcept { return false; }

  /// The way to `peer`. It may have to start a connection to find out.
  virtual path path_to(int peer) = 0;

  [[nodiscard]] const traffic_log& traffic() const noexcept { return traffic_; }

 protected:
  /// An engine notes what it sends. Arrivals are noted by its matcher, and by `deliver_active`.
  traffic_log traffic_;

  /// Collects the parts of an active message, and runs its handler with the last.
  void deliver_active(std::size_t channel, int source, bytes_view part, bool is_last) {
    if (!is_last || !unfinished_.empty()) [[unlikely]] {
      return collect_active(channel, source, part, is_last);
    }
    run_handler(channel, source, part);
  }

 private:
  void collect_active(std::size_t channel, int source, bytes_view part, bool is_last);

  void run_handler(std::size_t channel, int source, bytes_view whole) {
    traffic_.note_active_arrival(source, static_cast<int>(channel), whole.size());
    if (channel < handlers_.size() && handlers_[channel]) handlers_[channel](source, whole);
  }

  std::array<active_handler, static_cast<std::size_t>(active_channel::count)> handlers_;
  std::map<int, std::vector<std::byte>> unfinished_;  // by source
};

}  // namespace parley::detail
