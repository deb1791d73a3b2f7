// Parley's own matching, flow control and protocols, over the transport of each pair of ranks.
#include <fmt/core.h>

#include <algorithm>

#include "core/absence.hpp"
#include "messaging/credit_lender.hpp"
#include "messaging/matcher.hpp"
#include "messaging/native/outbox.hpp"
#include "messaging/native/rendezvous.hpp"
#include "transport/fabric.hpp"

namespace parley::detail {
namespace native {
namespace {

const parameter<byte_count> credit{
    .name = "credit",
    .default_value = {std::size_t{1} << 20U},
    .help = "How much of one sender's unmatched messages a rank stores before that sender waits.",
    .minimum = byte_count{std::size_t{4} << 10U},
    .maximum = byte_count{std::size_t{1} << 30U}};

const parameter<byte_count> credit_limit{.name = "credit_limit",
                                         .default_value = {std::size_t{1} << 30U},
                                         .help =
                                             "How far all senders' credit may grow while a rank "
                                             "waits for something else; beyond it the job fails."};

/// The memory that a message may take up at its receiver.
constexpr std::size_t charge_for(std::size_t size) noexcept { return size + message_overhead; }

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
        eager_limit(way.traits.packet_limit),
        out(home, list, way),
        large(home, out),
        peer(rank) {}

  /// Without credit every send takes the rendezvous, which refuses it.
  void close(errc cause) {
    credit = 0;
    large.close(cause);
    out.close(cause);
  }

  std::int64_t credit;  // below zero while the end of a loan is worked off
  std::size_t eager_limit;
  outbox out;
  rendezvous large;
  int peer;
};

struct peer_state {
  std::unique_ptr<connection> connected;
  std::size_t credit_owed = 0;
  std::size_t credit_returned = 0;
  bool is_lost = false;
};

class engine final : public messaging,
                     private packet_sink,
                     private matcher::owner,
                     private credit_lender::owner {
 public:
  explicit engine(const activation& given)
      : messaging(given),
        lane_(given.home),
        peers_(static_cast<std::size_t>(given.ranks.size)),
        window_(given.config[credit].bytes),
        matcher_(lane_, *this, traffic_),
        lender_(lane_, matcher_, *this,
                {window_, given.config[credit_limit].bytes, "messaging.native.credit_limit"}),
        log_(given.log),
        fabric_(std::static_pointer_cast<fabric>(
            given.transports ? given.transports : given.plane.open(transport::framework))) {
    fabric_->deliver_to(*this);
  }

  // The bound is the receiver's, so each rank publishes its own.
  [[nodiscard]] std::string address() const override { return std::to_string(window_); }
  [[nodiscard]] bool has_common_address() const override { return true; }

  void start(const address_book& addresses) override {
    addresses_ = addresses;
    lane_.add(backlog_);
  }

  // With no receive left to match, no rank starts to read another's memory.
  void wind_down() override {
    lender_.stop();
    matcher_.close();
  }

  [[nodiscard]] bool is_idle() const override {
    return std::ranges::all_of(connections_, [](const connection* each) {
      return each->out.empty() && !each->large.is_fetching();
    });
  }

  void stop() override {
    lender_.stop();
    lane_.remove(backlog_);
    for (connection* each : connections_) each->out.way().close();
    matcher_.close();
    for (connection* each : connections_) each->close(errc::closed);
  }

  void lose(int peer) override {
    state_of(peer).is_lost = true;
    fabric_->close_links_to(peer);
    if (const auto& connected = state_of(peer).connected) connected->close(loss_of(peer));
    matcher_.lose(peer);
  }

  matcher& matching() noexcept override { return matcher_; }

  [[nodiscard]] std::vector<open_transfer> open_transfers() const override {
    std::vector<open_transfer> all;
    for (const connection* each : connections_) {
      each->large.list_transfers(each->peer, all);
      each->out.list_transfers(each->peer, all);
    }
    return all;
  }

  operation* send(match_key to, bytes_view data) override {
    connection& peer = connection_to(to.peer);
    traffic_.note_send(to.peer, to.tag, data.size());
    const auto charge = static_cast<std::int64_t>(charge_for(data.size()));
    if (data.size() > peer.eager_limit || peer.credit < charge) [[unlikely]] {
      const bool is_small = data.size() <= peer.eager_limit;
      lane_.counts().credit_stalls += is_small ? 1 : 0;
      return peer.large.announce(is_small ? packet::stall : packet::announce, to, data);
    }
    peer.credit -= charge;
    return peer.out.send({packet::eager, to}, data);
  }

  operation* send_synchronously(match_key to, bytes_view data) override {
    traffic_.note_send(to.peer, to.tag, data.size());
    return connection_to(to.peer).large.announce(packet::announce, to, data);
  }

  operation* receive(match_key from, writable_bytes buffer) override {
    return matcher_.receive(from, buffer);
  }

  operation* receive(match_key from, std::unique_ptr<attachment> storage) override {
    return matcher_.receive(from, std::move(storage));
  }

  operation* probe(match_key from) override { return matcher_.probe(from); }

  void send_active(int peer, active_channel channel, bytes_view payload) override {
    connection& to = connection_to(peer);
    const auto number = static_cast<std::uint32_t>(channel);
    traffic_.note_active_send(peer, static_cast<int>(channel), payload.size());
    for (; payload.size() > to.eager_limit; payload = payload.subspan(to.eager_limit)) {
      to.out.post(header{packet::active_part, number}, payload.first(to.eager_limit));
    }
    to.out.post(header{packet::active_end, number}, payload);
  }

  [[nodiscard]] bool uses_transports() const noexcept override { return true; }

  path path_to(int peer) override {
    path way = fabric_->path_to(peer);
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
      if (!state_of(peer).is_lost) way = &fabric_->connect(peer);
    } catch (const failure& failed) {
      log_.lost(peer, failed.cause);
    }
    auto& connected = state_of(peer).connected;
    connected =
        std::make_unique<connection>(lane_, backlog_, *way, std::stoull(addresses_(peer)), peer);
    if (state_of(peer).is_lost) connected->close(loss_of(peer));
    return *connections_.emplace_back(connected.get());
  }

  void on_packet(int source, std::uint64_t bits, bytes_view payload) override {
    const header head{bits};
    if (head.kind() == packet::eager) [[likely]] {
      if (matcher_.on_eager(head.key(source), payload)) release(source, payload.size());
    } else if (!on_other_packet(source, head, payload)) {
      reject(source, head);
    }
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
      case packet::announce:
      case packet::stall: {
        const auto message = decode<announcement>(payload);
        if (!message) return false;
        const bool lacks_credit = head.kind() == packet::stall;
        matcher_.on_announced(head.key(source), message->size, payload, lacks_credit);
        if (lacks_credit && matcher_.is_stalled(source)) lender_.note_stall(source);
        return true;
      }
      case packet::pull: return connection_to(source).large.on_pull(payload);
      case packet::bulk: return connection_to(source).large.on_bulk(payload);
      case packet::taken: return connection_to(source).large.on_taken(payload);
      case packet::credit:
        connection_to(source).credit += static_cast<std::int32_t>(head.argument());
        return true;
      case packet::active_part:
      case packet::active_end:
        deliver_active(head.argument(), source, payload, head.kind() == packet::active_end);
        return true;
      default: return fabric_->pass_to_guest(source, head.bits, payload);
    }
  }

  writable_bytes stream_target(int source) override {
    return connection_to(source).large.stream_target();
  }

  void on_streamed(int source, std::size_t bytes) override {
    connection_to(source).large.on_streamed(bytes);
  }

  void fetch(receive_operation& matched, bytes_view ticket) override {
    connection_to(matched.received.source).large.fetch(matched, *decode<announcement>(ticket));
  }

  // Credit goes back in batches, so three quarters of the window are always the sender's to use.
  void release(int source, std::size_t bytes) override {
    std::size_t& owed = state_of(source).credit_owed;
    owed += charge_for(bytes);
    if (owed >= window_ / 4) [[unlikely]] {
      return_credit(source, std::exchange(owed, 0));
    }
  }

  [[gnu::noinline]] void return_credit(int source, std::size_t amount) {
    state_of(source).credit_returned += amount;
    lender_.return_credit(source, amount);
  }

  void adjust_credit(int peer, std::int32_t amount) override {
    if (state_of(peer).is_lost) return;
    connection_to(peer).out.post(header{packet::credit, static_cast<std::uint32_t>(amount)});
  }

  [[nodiscard]] std::size_t released_by(int peer) const override {
    const peer_state& state = peers_[static_cast<std::size_t>(peer)];
    return state.credit_returned + state.credit_owed;
  }

  lane& lane_;
  std::vector<peer_state> peers_;
  std::size_t window_;
  matcher matcher_;
  credit_lender lender_;
  backlog backlog_;
  std::vector<connection*> connections_;
  dead_link dead_link_;
  address_book addresses_;
  reporter log_;
  std::shared_ptr<fabric> fabric_;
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
