// Parley's own matching, flow control and protocols, over the transport of each pair of ranks.
#include <fmt/format.h>

#include <algorithm>

#include "messaging/native/assembly.hpp"
#include "messaging/native/outbox.hpp"
#include "messaging/native/rendezvous.hpp"
#include "reactor/peer_failure.hpp"
#include "transport/router.hpp"

namespace parley::detail {
namespace native {
namespace {

const parameter<byte_count> credit = declare_credit(std::size_t{4} << 10U);
const parameter<byte_count> credit_limit = declare_credit_limit();

/// The memory that a message may take up at its receiver.
constexpr std::size_t charge_for(std::size_t size) noexcept { return size + message_overhead; }

// Where a link pipelines, a message above the first size is cut into parts. Up to the second it is
// then faster than a direct copy, which must wait for the match.
constexpr std::size_t largest_uncut = std::size_t{8} << 10U;
constexpr std::size_t largest_pipelined = std::size_t{32} << 10U;

/// Stands in for a link that could not be made, or whose peer is lost.
class dead_link final : public link {
 public:
  dead_link() : link({.packet_limit = 256}) {}
  bool try_send(std::uint64_t /*header*/, bytes_view /*payload*/, bool /*more*/) override {
    return false;
  }
};

/// What exists for a peer from the first packet that goes to it.
struct connection {
  connection(lane& home, backlog& list, link& way, std::size_t window, int rank)
      : credit(static_cast<std::int64_t>(window)),
        uncut_limit(way.traits.pipelines ? std::min(way.traits.packet_limit, largest_uncut)
                                         : way.traits.packet_limit),
        eager_limit(way.traits.pipelines ? largest_pipelined : way.traits.packet_limit),
        out(home, list, way, rank),
        large(home, out),
        peer(rank) {}

  /// Without credit every send takes the rendezvous, which refuses it.
  void close(errc cause) {
    credit = 0;
    arriving.close(cause);
    large.close(cause);
    out.close(cause);
  }

  std::int64_t credit;  // below zero while the end of a loan is worked off
  std::size_t uncut_limit;
  std::size_t eager_limit;  // for one run; nothing could copy any other directly
  outbox out;
  rendezvous large;
  assembly arriving;
  int peer;
};

struct peer_state {
  std::unique_ptr<connection> connected;
  bool is_lost = false;
};

class engine final : public messaging, private packet_sink {
 public:
  explicit engine(const activation& given)
      : messaging(given, {given.config[credit].bytes, given.config[credit_limit].bytes,
                          "messaging.native.credit_limit"}),
        peers_(static_cast<std::size_t>(given.ranks.size)),
        log_(given.log),
        router_(std::static_pointer_cast<transport_router>(
            given.transports ? given.transports : given.plane.open(transport::framework))) {
    router_->deliver_to(*this);
  }

  // The bound is the receiver's, so each rank publishes its own.
  [[nodiscard]] std::string address() const override { return std::to_string(flow_.window()); }
  [[nodiscard]] bool has_common_address() const override { return true; }

  void start(const address_book& addresses) override {
    addresses_ = addresses;
    lane_.add(backlog_);
    shuffled_.start();
  }

  // With no receive left to match, no rank starts to read another's memory.
  void wind_down() override {
    shuffled_.wind_down();
    flow_.stop();
    matcher_.close();
  }

  [[nodiscard]] bool is_idle() const override {
    return std::ranges::all_of(connections_, [](const connection* each) {
      return each->out.empty() && !each->large.is_fetching() && each->arriving.taker() == nullptr;
    });
  }

  void stop() override {
    shuffled_.stop();
    flow_.stop();
    lane_.remove(backlog_);
    for (connection* each : connections_) each->out.way().close();
    matcher_.close();
    for (connection* each : connections_) each->close(errc::closed);
  }

  void lose(int peer) override {
    shuffled_.release(peer);
    state_of(peer).is_lost = true;
    router_->close_links_to(peer);
    if (const auto& connected = state_of(peer).connected) connected->close(loss_of(peer));
    matcher_.lose(peer);
  }

  [[nodiscard]] std::vector<open_transfer> own_transfers() const override {
    std::vector<open_transfer> all;
    for (const connection* each : connections_) {
      each->large.list_transfers(each->peer, all);
      each->out.list_transfers(each->peer, all);
      if (const operation* taker = each->arriving.taker()) all.push_back({each->peer, taker});
    }
    return all;
  }

  operation* send(match_key to, bytes_view data) override {
    connection* const peer = state_of(to.peer).connected.get();
    const auto charge = static_cast<std::int64_t>(charge_for(data.size()));
    if (peer == nullptr || data.size() > peer->uncut_limit || peer->credit < charge) [[unlikely]] {
      return send_any(to, const_buffer_view(data));
    }
    traffic_.note_send(to.peer, to.tag, data.size());
    peer->credit -= charge;
    return peer->out.send({packet::eager, to}, data);
  }

  operation* send_strided(match_key to, const const_buffer_view& data) override {
    return send_any(to, data);
  }

  operation* send_synchronously(match_key to, const const_buffer_view& data) override {
    traffic_.note_send(to.peer, to.tag, data.size);
    connection& peer = connection_to(to.peer);
    const auto charge = static_cast<std::int64_t>(charge_for(data.size));
    const bool is_enclosed = peer.large.can_enclose(data.size) && peer.credit >= charge;
    if (is_enclosed) peer.credit -= charge;
    return peer.large.announce(packet::announce, to, data,
                               is_enclosed ? enclosure::charged : enclosure::none);
  }

  void send_active(int peer, active_channel channel, bytes_view payload) override {
    connection* const to = state_of(peer).connected.get();
    if (to == nullptr || payload.size() > to->uncut_limit) [[unlikely]] {
      return send_any_active(peer, channel, payload);
    }
    traffic_.note_active_send(peer, static_cast<int>(channel), payload.size());
    to->out.post(header{packet::active_end, static_cast<std::uint32_t>(channel)}, payload);
  }

  [[gnu::noinline]] void send_any_active(int peer, active_channel channel, bytes_view payload) {
    connection& to = connection_to(peer);
    split_active(peer, channel, payload, to.out.way().traits.packet_limit,
                 [&](bytes_view part, bool is_last) {
                   to.out.post(header{is_last ? packet::active_end : packet::active_part,
                                      static_cast<std::uint32_t>(channel)},
                               part);
                 });
  }

  // It must not come between the parts of one that waits in the outbox.
  bool try_send_active(int peer, active_channel channel, bytes_view payload, bool more) override {
    const outbox& out = connection_to(peer).out;
    const header head{packet::active_end, static_cast<std::uint32_t>(channel)};
    if (out.has_packets() || !out.way().try_send(head.bits, payload, more)) return false;
    traffic_.note_active_send(peer, static_cast<int>(channel), payload.size());
    return true;
  }

  bool try_fill_active(int peer, active_channel channel, std::size_t size,
                       packet_filler& source) override {
    const outbox& out = connection_to(peer).out;
    const header head{packet::active_end, static_cast<std::uint32_t>(channel)};
    if (out.has_packets() || !out.way().try_fill(head.bits, size, source)) return false;
    traffic_.note_active_send(peer, static_cast<int>(channel), size);
    return true;
  }

  [[nodiscard]] bool uses_transports() const noexcept override { return true; }

  path path_to(int peer) override {
    path way = router_->path_to(peer);
    way.component = "native";
    return way;
  }

 private:
  peer_state& state_of(int peer) noexcept { return peers_[static_cast<std::size_t>(peer)]; }

  connection& connection_to(int peer) {
    connection* const connected = state_of(peer).connected.get();
    return connected != nullptr ? *connected : connect(peer);
  }

  [[gnu::noinline]] connection& connect(int peer) {
    link* way = &dead_link_;
    try {
      if (!state_of(peer).is_lost) way = &router_->connect(peer);
    } catch (const failure& failed) {
      log_.lost(peer, failed.cause);
    }
    auto& connected = state_of(peer).connected;
    connected =
        std::make_unique<connection>(lane_, backlog_, *way, std::stoull(addresses_(peer)), peer);
    if (state_of(peer).is_lost) connected->close(loss_of(peer));
    return *connections_.emplace_back(connected.get());
  }

  [[gnu::noinline]] operation* send_any(match_key to, const const_buffer_view& data) {
    connection& peer = connection_to(to.peer);
    traffic_.note_send(to.peer, to.tag, data.size);
    if (data.size > (data.is_one_run() ? peer.eager_limit : largest_eager)) {
      return peer.large.announce(packet::announce, to, data, enclosure::none);
    }
    const auto charge = static_cast<std::int64_t>(charge_for(data.size));
    if (peer.credit < charge) {
      ++credit_stalls;
      return peer.large.announce(
          packet::stall, to, data,
          data.size <= largest_free_enclosure ? enclosure::free : enclosure::none);
    }
    peer.credit -= charge;
    if (data.size <= peer.uncut_limit) return peer.out.send({packet::eager, to}, data);
    peer.out.post({packet::eager_start, to}, encode(data.size));
    return peer.out.send(header{packet::eager_part}, data);
  }

  void on_packet(int source, std::uint64_t bits, bytes_view payload) override {
    const header head{bits};
    if (head.kind() == packet::eager) [[likely]] {
      if (traffic_.has_listeners() || !matcher_.try_first(head.key(source), payload))
        return on_eager(head.key(source), payload);
      traffic_.count_eager(source, 1, payload.size());
      flow_.release(source, charge_for(payload.size()));
    } else if (head.kind() == packet::active_end) {
      if (!state_of(source).is_lost) deliver_active(head.argument(), source, payload, true);
    } else if (!on_other_packet(source, head, payload)) {
      reject(source, head);
    }
  }

  // Messages whose receives were posted in their order are counted and credited together.
  std::size_t offer_packets(int source, std::span<const arrived_packet> packets,
                            offer_state& state) override {
    std::size_t count = 0;
    std::size_t bytes = 0;
    for (const arrived_packet& each :
         packets.first(traffic_.has_listeners() ? 0 : packets.size())) {
      const header head{each.header};
      if (head.kind() != packet::eager || !matcher_.try_first(head.key(source), each.payload())) {
        break;
      }
      ++count;
      bytes += each.size;
    }
    if (count != 0) [[likely]] {
      state = {.has_awaited = true, .wants_more = matcher_.expects_any()};
      traffic_.count_eager(source, count, bytes);
      flow_.release(source, bytes + count * message_overhead);
    }
    return count == packets.size() ? count
                                   : count + offer_each(source, packets.subspan(count), state);
  }

  // Once the program may have what it waits for, a message that nothing expects stays where it is.
  // A receive that is posted before the next poll then takes it with no copy in between.
  [[gnu::noinline]] std::size_t offer_each(int source, std::span<const arrived_packet> packets,
                                           offer_state& state) {
    for (const arrived_packet& each : packets) {
      const header head{each.header};
      const bool starts_message =
          head.kind() == packet::eager || head.kind() == packet::eager_start;
      if (state.has_awaited && starts_message && !matcher_.is_expected(head.key(source))) {
        state.wants_more = false;
        return static_cast<std::size_t>(&each - packets.data());
      }
      const std::uint64_t matches = matcher_.matches();
      on_packet(source, each.header, each.payload());
      // A part counts, since the poll in which its message matched may be over.
      state.has_awaited |= matcher_.matches() != matches || head.kind() == packet::eager_part;
    }
    return packets.size();
  }

  bool on_eager_start(match_key key, bytes_view payload) {
    const std::size_t size = decode<std::size_t>(payload).value_or(0);
    assembly& arriving = connection_to(key.peer).arriving;
    if (size == 0 || size > largest_eager || arriving.is_open()) return false;
    shuffled_.is_holding() ? arriving.begin_copy(key, size) : arriving.begin(matcher_, key, size);
    return true;
  }

  bool on_eager_part(int source, bytes_view payload) {
    assembly& arriving = connection_to(source).arriving;
    if (!arriving.add(payload)) return false;
    if (arriving.is_open()) return true;
    if (const auto copy = arriving.take_copy()) {
      on_eager(copy->key, copy->bytes);
    } else if (arriving.end(matcher_)) {
      release(source, arriving.size());
    }
    return true;
  }

  [[gnu::cold, gnu::noinline]] void reject(int source, header head) const {
    log_.lost(source, {.code = "native.bad_packet",
                       .reason = fmt::format("it sent a packet (kind {}) that makes no sense here",
                                             static_cast<int>(head.kind())),
                       .remedy = "Run the same build of Parley on all ranks."});
  }

  [[gnu::noinline]] bool on_other_packet(int source, header head, bytes_view payload) {
    if (state_of(source).is_lost) return true;
    switch (head.kind()) {
      case packet::eager_start: return on_eager_start(head.key(source), payload);
      case packet::eager_part: return on_eager_part(source, payload);
      case packet::announce:
      case packet::stall: {
        const auto message = announcement::read(payload);
        if (!message) return false;
        on_announced(head.key(source), message->size, payload, head.kind() == packet::stall);
        return true;
      }
      case packet::pull: return connection_to(source).large.on_pull(payload);
      case packet::bulk: return connection_to(source).large.on_bulk(payload);
      case packet::taken: return connection_to(source).large.on_taken(payload);
      case packet::credit:
        connection_to(source).credit += static_cast<std::int32_t>(head.argument());
        return true;
      case packet::active_part:
        deliver_active(head.argument(), source, payload, false);
        return true;
      default: return false;
    }
  }

  writable_bytes stream_target(int source) override {
    return connection_to(source).large.stream_target();
  }

  void on_streamed(int source, std::size_t bytes) override {
    connection_to(source).large.on_streamed(bytes);
  }

  void fetch(receive_operation& matched, bytes_view ticket) override {
    const int source = matched.received.source;
    const announcement message = *announcement::read(ticket);
    connection_to(source).large.fetch(matched, message, ticket.subspan(sizeof message));
    if (message.enclosed == enclosure::charged) release(source, message.size);
  }

  void adjust_credit(int peer, std::int32_t amount) override {
    if (state_of(peer).is_lost) return;
    connection_to(peer).out.post_soon(header{packet::credit, static_cast<std::uint32_t>(amount)});
  }

  std::vector<peer_state> peers_;
  backlog backlog_;
  std::vector<connection*> connections_;
  dead_link dead_link_;
  address_book addresses_;
  reporter log_;
  std::shared_ptr<transport_router> router_;
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 30,
               .capabilities = capability::over_transports,
               .merit = "Parley's own protocols, over the best transport for each pair of ranks"};
}

std::unique_ptr<messaging> activate(const activation& given) {
  return std::make_unique<engine>(given);
}

}  // namespace
}  // namespace native

extern const component<messaging> messaging_native{
    .name = "native",
    .parameters = {&native::credit, &native::credit_limit},
    .probe = native::probe,
    .activate = native::activate};

}  // namespace parley::detail
