#include "runtime/explanation/counters.hpp"

#include "collective/signature.hpp"
#include "device/service.hpp"

namespace parley::detail {
namespace {

void add_bytes(counters::work& sum, const std::vector<counters::peer>& peers) noexcept {
  for (const counters::peer& each : peers) {
    sum.bytes_sent += each.sent.bytes + each.active_sent.bytes;
    sum.bytes_received += each.received.bytes + each.active_received.bytes;
  }
}

}  // namespace

void add_earlier(counters::lane& later, const counters::lane& earlier) {
  const auto add = [](counters::traffic& sum, const counters::traffic& more) {
    sum.messages += more.messages;
    sum.bytes += more.bytes;
  };
  later.most_unexpected = std::max(later.most_unexpected, earlier.most_unexpected);
  add_bytes(later.application, earlier.peers);
  later.credit_stalls += earlier.credit_stalls;
  add(later.device.mapped, earlier.device.mapped);
  add(later.device.staged, earlier.device.staged);
  add(later.device.direct, earlier.device.direct);
  later.device.mappings_opened += earlier.device.mappings_opened;
  for (const counters::peer& each : earlier.peers) {
    const auto sum = std::ranges::lower_bound(later.peers, each.rank, {}, &counters::peer::rank);
    if (sum == later.peers.end() || sum->rank != each.rank) {
      later.peers.insert(sum, each);
      continue;
    }
    add(sum->sent, each.sent);
    add(sum->received, each.received);
    add(sum->active_sent, each.active_sent);
    add(sum->active_received, each.active_received);
    sum->received_eagerly += each.received_eagerly;
    sum->received_by_rendezvous += each.received_by_rendezvous;
  }
}

counters::lane count_lane(const lane_context& context) {
  const poller& polls = context.home->polling();
  const waiter::statistics& raw = context.home->waiting().counts();
  messaging& engine = *context.engine;
  counters::lane counted{.unexpected = engine.matching().depth(),
                         .most_unexpected = engine.matching().greatest_depth(),
                         .credit_stalls = engine.credit_stalls,
                         .polls = polls.polls(),
                         .empty_polls = polls.polls() - polls.busy_polls(),
                         .sleeps = raw.sleeps,
                         .wake_ups = raw.wake_ups,
                         .hand_overs = context.home->hand_overs(),
                         .device = context.get<device_service>().count()};
  for (int rank = 0; rank < context.ranks.size; ++rank) {
    const auto [sent, received, announced, active_sent, active_received] =
        engine.traffic().with(rank);
    if (sent.messages + received.messages + active_sent.messages + active_received.messages == 0)
      continue;
    counted.peers.push_back({.rank = rank,
                             .path = context.lost.contains(rank) ? path{} : engine.path_to(rank),
                             .sent = sent,
                             .received = received,
                             .received_eagerly = received.messages - announced,
                             .received_by_rendezvous = announced,
                             .active_sent = active_sent,
                             .active_received = active_received});
  }
  const lane_counts& totals = context.home->counts();
  const wait_timer& timer = context.home->waiting().timer();
  counted.background = totals.background;
  // On a lane that has served other jobs before, the bytes wrap until `add_earlier`.
  counted.application = {
      .polls = counted.polls - totals.background.polls,
      .empty_polls = counted.empty_polls - totals.background.empty_polls,
      .bytes_sent = 0 - totals.unfinished_sent - totals.background.bytes_sent,
      .bytes_received = 0 - totals.unfinished_received - totals.background.bytes_received,
      .time = timer.total()};
  add_bytes(counted.application, counted.peers);
  for (std::size_t kind = 0; kind < totals.collectives.size(); ++kind) {
    if (totals.collectives[kind].calls == 0) continue;
    counted.collectives[label_of(static_cast<collective_kind>(kind))] = totals.collectives[kind];
  }
  counted.custom = context.home->custom().values();
  for (std::size_t width = 0; width < 63; ++width) {
    const std::uint64_t waits = timer.waits_of_width(width);
    if (waits > 0) counted.latencies.push_back({duration{std::int64_t{1} << width}, waits});
  }
  return counted;
}

}  // namespace parley::detail
