// Windows over the transport of each pair of ranks: direct where it can, and else by requests.
#include <algorithm>
#include <map>

#include "base/archive.hpp"
#include "messaging/messaging.hpp"
#include "transport/router.hpp"
#include "window/remote_route.hpp"

namespace parley::detail {
namespace {

/// A part, as one transport reaches it.
struct remote_key {
  std::string transport;
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

struct part_address {
  std::vector<remote_key> keys;
  std::string atomics_through;  ///< The transport whose device could do all of its atomics.
};

}  // namespace

template <>
inline constexpr auto fields_of<remote_key> =
    std::tuple{&remote_key::transport, &remote_key::address, &remote_key::key};
template <>
inline constexpr auto fields_of<part_address> =
    std::tuple{&part_address::keys, &part_address::atomics_through};

namespace {

bool is_in_memory(const transport_router::member& through, int peer) {
  return through.carrier->path_to(peer).link == "memory";
}

/// The requests of all windows that use one router. They are active messages if `engine` shares the
/// router, and else its only packets. It lives and dies with the lane held.
class request_port final : private request_carrier, private packet_sink {
 public:
  request_port(lane& home, transport_router& transports, messaging* engine, reporter log)
      : router_(transports), engine_(engine), log_(std::move(log)), requests_(home, *this) {
    if (engine_ == nullptr) {
      router_.deliver_to(*this);
    } else {
      engine_->on_active(active_channel::window_request,
                         [this](int source, bytes_view packet) { on_packet(source, 0, packet); });
    }
  }
  request_port(const request_port&) = delete;
  request_port& operator=(const request_port&) = delete;
  ~request_port() {
    engine_ != nullptr ? engine_->on_active(active_channel::window_request, nullptr)
                       : router_.refuse_packets();
  }

  request_exchange& requests() noexcept { return requests_; }

  [[nodiscard]] bool serves_any() const noexcept { return requests_.serves_any(); }

  /// Null if the peer is lost.
  link* link_to(int peer, const transport_router::member& through) {
    try {
      return &router_.connect(peer, through);
    } catch (const failure& failed) {
      log_.lost(peer, failed.cause);
      return nullptr;
    }
  }

  link* link_to(int peer) {
    const auto [known, is_new] = links_.try_emplace(peer);
    if (is_new) known->second = link_to(peer, router_.member_for(peer));
    return known->second;
  }

 private:
  link_traits traits_for(int peer) override {
    const link* const way = link_to(peer);
    return way != nullptr ? way->traits : link_traits{.packet_limit = 256};
  }

  bool try_send(int peer, bytes_view packet, bool more) override {
    if (engine_ != nullptr) {
      return engine_->try_send_active(peer, active_channel::window_request, packet, more);
    }
    link* const way = link_to(peer);
    return way != nullptr && way->try_send(0, packet, more);
  }

  bool try_fill(int peer, std::size_t size, packet_filler& source) override {
    if (engine_ != nullptr) {
      return engine_->try_fill_active(peer, active_channel::window_request, size, source);
    }
    link* const way = link_to(peer);
    return way != nullptr && way->try_fill(0, size, source);
  }

  void flush(int peer) override {
    if (link* const way = link_to(peer)) way->flush();
  }

  bool copy_with(int peer, std::uint64_t address, writable_bytes here, bool reads) override {
    link* const way = link_to(peer);
    const auto [known, is_new] = are_in_memory_.try_emplace(peer);
    if (is_new) known->second = is_in_memory(router_.member_for(peer), peer);
    if (way == nullptr || !known->second) return false;
    no_observer nobody;
    const direct_access wanted{
        .what = reads ? direct_access::kind::read : direct_access::kind::write,
        .remote = {.address = address},
        .size = here.size(),
        .source = reads ? nullptr : here.data(),
        .result = reads ? here.data() : nullptr};
    return way->access(wanted, nobody) == direct_access::outcome::done;
  }

  void on_packet(int source, std::uint64_t /*header*/, bytes_view payload) override {
    if (!requests_.on_packet(source, payload)) router_.reject(source);
  }

  transport_router& router_;
  messaging* engine_;
  reporter log_;
  std::unordered_map<int, link*> links_;
  std::unordered_map<int, bool> are_in_memory_;
  request_exchange requests_;
};

class over_transports final : public window {
 public:
  explicit over_transports(const activation& given)
      : home(lane::of(given.home)), ranks(given.ranks), log(given.log) {}

  std::unique_ptr<window_route> attach(const window_plan& plan) override;

  // Routes that are still open stop afterwards.
  void stop() override {
    is_stopped = true;
    std::erase_if(ports, [](const auto& each) { return !each.second.serves_any(); });
  }

  lane& home;
  const job& ranks;
  reporter log;
  std::map<const transport_router*, request_port> ports;  ///< The lane guards it.
  bool is_stopped = false;
};

class transport_route final : public remote_route {
 public:
  transport_route(over_transports& owner, const window_plan& plan)
      : remote_route(owner.home, plan),
        owner_(owner),
        router_(plan.transports),
        engine_(plan.engine) {
    usual_.reserve(plan.members.size());
    for (const window_member& peer : plan.members)
      usual_.push_back(&router_->member_for(peer.job_rank));
    for (const transport_router::member& each : router_->members()) {
      if (std::ranges::find(usual_, &each) == usual_.end()) continue;
      auto opened = each.carrier->open_up(plan.memory, plan.wants_device_atomics);
      if (!opened) continue;
      own_.keys.push_back({each.name, opened->where.address, opened->where.key});
      if (opened->has_atomics && reaches_all(each)) own_.atomics_through = each.name;
      opened_.push_back(std::move(opened));
    }
  }

  [[nodiscard]] std::string address() const override { return pack(own_); }

  void start(const address_book& addresses) override {
    std::vector<part_address> all;
    all.reserve(static_cast<std::size_t>(size()));
    for (int rank = 0; rank < size(); ++rank) all.push_back(unpack<part_address>(addresses(rank)));
    const bool agree = std::ranges::all_of(all, [&](const part_address& each) {
      return each.atomics_through == own_.atomics_through;
    });
    for (const transport_router::member& each : router_->members()) {
      if (agree && each.name == own_.atomics_through) device_ = &each;
    }
    for (const part_address& each : all) {
      peers_.push_back({way_in(each, usual_[peers_.size()]), way_in(each, device_)});
    }
    port_ = &owner_.ports.try_emplace(router_.get(), owner_.home, *router_, engine_, owner_.log)
                 .first->second;
    join(port_->requests(), device_ != nullptr, engine_ != nullptr);
  }

  // A user who takes shared memory away from the transports means windows too.
  [[nodiscard]] bool prefers_mapping(int rank) const override {
    return is_in_memory(*usual_[static_cast<std::size_t>(rank)], job_rank(rank));
  }

  void stop() override {
    leave();
    // Messaging's transports stay, and with them what the port has learnt of each peer.
    const bool stays = engine_ != nullptr && !owner_.is_stopped;
    if (!stays && !port_->serves_any()) owner_.ports.erase(router_.get());
  }

 private:
  struct entrance {
    const transport_router::member* through = nullptr;  ///< Null if there is none.
    remote_memory part = {};
    link* connected = nullptr;
  };

  struct peer_ways {
    entrance copies;
    entrance atomics;
  };

  // A device reaches the ranks of its own host too, though their pairs have a faster way.
  [[nodiscard]] bool reaches_all(const transport_router::member& candidate) const {
    for (int rank = 0; rank < size(); ++rank) {
      const int peer = job_rank(rank);
      if (!owner_.ranks.shares_host_with(peer) &&
          usual_[static_cast<std::size_t>(rank)] != &candidate) {
        return false;
      }
    }
    return true;
  }

  static entrance way_in(const part_address& part, const transport_router::member* through) {
    for (const remote_key& each : part.keys) {
      if (through != nullptr && each.transport == through->name) {
        return {through, {each.address, each.key}};
      }
    }
    return {};
  }

  direct_way way_to(int rank) override {
    if (peers_[static_cast<std::size_t>(rank)].copies.through == nullptr) return direct_way::none;
    return prefers_mapping(rank) ? direct_way::kernel : direct_way::device;
  }

  direct_access::outcome try_directly(int rank, direct_access wanted,
                                      copy_observer& observer) override {
    peer_ways& peer = peers_[static_cast<std::size_t>(rank)];
    const bool copies =
        wanted.what == direct_access::kind::read || wanted.what == direct_access::kind::write;
    entrance& way = copies ? peer.copies : peer.atomics;
    if (way.through != nullptr && way.connected == nullptr) {
      way.connected = port_->link_to(job_rank(rank), *way.through);
    }
    if (way.connected == nullptr) return direct_access::outcome::refused;
    wanted.remote = {way.part.address + wanted.remote.address, way.part.key};
    return way.connected->access(wanted, observer);
  }

  // The survivors cannot close the window together, and so end its own transports as they come.
  bool cut_off(int rank) override {
    router_->close_links_to(job_rank(rank));
    for (const transport_router::member& each : router_->members()) {
      if (engine_ == nullptr) each.carrier->wind_down();
    }
    return true;
  }

  over_transports& owner_;
  std::shared_ptr<transport_router> router_;  // this window's reference to the framework
  messaging* engine_;
  std::vector<std::unique_ptr<open_memory>> opened_;
  std::vector<const transport_router::member*> usual_;  // for each rank
  part_address own_;
  std::vector<peer_ways> peers_;
  const transport_router::member* device_ = nullptr;
  request_port* port_ = nullptr;
};

std::unique_ptr<window_route> over_transports::attach(const window_plan& plan) {
  return std::make_unique<transport_route>(*this, plan);
}

answer probe_transports(const probe_context& /*context*/) {
  return offer{.priority = 30,
               .capabilities = capability::over_transports,
               .merit = "Parley's own protocols, over the best transport for each pair of ranks"};
}

std::unique_ptr<window> activate_transports(const activation& given) {
  return std::make_unique<over_transports>(given);
}

}  // namespace

extern const component<window> window_native{
    .name = "native", .probe = probe_transports, .activate = activate_transports};

}  // namespace parley::detail
