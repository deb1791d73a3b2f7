#pragma once

#include <cstdint>
#include <vector>

#include "base/trace/recorder.hpp"
#include "parley/counters.hpp"
#include "reactor/lane_counts.hpp"

namespace parley::detail {

/// Counts the messages of one lane by peer, and traces them. The lane guards it.
///
/// Messages arrive in the order in which they were sent. So the two ranks' counts give each the
/// same number, and a trace needs nothing on the wire to pair its two ends.
class traffic_log {
 public:
  using flow = counters::traffic;

  struct peer_traffic {
    flow sent;
    flow received;
    std::uint64_t announced = 0;  ///< Those of `received` that waited at their sender.
    flow active_sent;
    flow active_received;
  };

  /// A trace pairs the ends of a message by the job's ranks, so a lane between jobs has none.
  traffic_log(int lane, lane_counts& totals, int ranks, bool is_traced)
      : peers_(static_cast<std::size_t>(ranks)),
        totals_(totals),
        lane_(static_cast<std::uint8_t>(lane)),
        is_traced_(is_traced) {}

  /// Then an engine must not use `count_eager`, or go round `messaging::on_eager`.
  [[nodiscard]] bool has_listeners() const noexcept {
    return __builtin_expect(totals_.listeners != 0, 0);
  }

  [[nodiscard]] const peer_traffic& with(int peer) const noexcept {
    return peers_[static_cast<std::size_t>(peer)];
  }

  void note_send(int peer, int tag, std::size_t bytes) noexcept {
    note(&peer_traffic::sent, trace::kind::send, peer, tag, bytes);
  }

  void note_eager(int peer, int tag, std::size_t bytes) noexcept {
    note(&peer_traffic::received, trace::kind::eager_arrival, peer, tag, bytes);
  }

  /// Several at once.
  void count_eager(int peer, std::size_t messages, std::size_t bytes) noexcept {
    flow& counted = peers_[static_cast<std::size_t>(peer)].received;
    counted.messages += messages;
    counted.bytes += bytes;
  }

  void note_announced(int peer, int tag, std::size_t bytes) noexcept {
    ++peers_[static_cast<std::size_t>(peer)].announced;
    totals_.unfinished_received += bytes;
    note(&peer_traffic::received, trace::kind::announced_arrival, peer, tag, bytes);
  }

  void note_active_send(int peer, int channel, std::size_t bytes) noexcept {
    note(&peer_traffic::active_sent, trace::kind::active_send, peer, channel, bytes);
  }

  void note_active_arrival(int peer, int channel, std::size_t bytes) noexcept {
    note(&peer_traffic::active_received, trace::kind::active_arrival, peer, channel, bytes);
  }

 private:
  void note(flow peer_traffic::*direction, trace::kind what, int peer, int tag,
            std::size_t bytes) noexcept {
    flow& counted = peers_[static_cast<std::size_t>(peer)].*direction;
    ++counted.messages;
    counted.bytes += bytes;
    if (has_listeners()) record(what, peer, tag, bytes, counted.messages);
  }

  [[gnu::noinline]] void record(trace::kind what, int peer, int tag, std::size_t bytes,
                                std::uint64_t number) const noexcept {
    const bool is_arrival = what != trace::kind::send && what != trace::kind::active_send;
    (is_arrival ? totals_.bytes_received : totals_.bytes_sent) += bytes;
    if (is_arrival && (totals_.listeners & lane_counts::policy) != 0)
      totals_.last_arrival = clock::now();
    if (!is_traced_ || !trace::is_on()) return;
    trace::add({.value = static_cast<std::int64_t>(number << 32U | static_cast<std::uint32_t>(tag)),
                .bytes = bytes,
                .peer = peer,
                .lane = lane_,
                .what = what});
  }

  std::vector<peer_traffic> peers_;
  lane_counts& totals_;
  std::uint8_t lane_;
  bool is_traced_;
};

}  // namespace parley::detail
