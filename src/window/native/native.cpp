// Windows over the transport of each pair of ranks: direct where it can, and else by requests.
#include <algorithm>
#include <map>

#include "core/archive.hpp"
#include "transport/fabric.hpp"
#include "window/remote_route.hpp"

namespace parley::detail {
namespace {

/// A part, as one transport reaches it.
struct entrance {
  std::string transport;
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

struct part_address {
  std::vector<entrance> entrances;
  std::string atomics_through;  ///< The transport whose device could do all of its atomics.
};

}  // namespace

template <>
inline constexpr auto fields_of<entrance> =
    std::tuple{&entrance::transport, &entrance::address, &entrance::key};
template <>
inline constexpr auto fields_of<part_address> =
    std::tuple{&part_address::entrances, &part_address::atomics_through};

namespace {

/// The requests of all windows that use one fabric. It lives and dies with the lane held.
class fabric_guest final : private request_carrier {
 public:
  fabric_guest(lane& home, fabric& transports, reporter log)
      : fabric_(transports), log_(std::move(log)), requests_(home, *this) {
    fabric_.set_guest(
        [this](int source, bytes_view packet) { return requests_.on_packet(source, packet); });
  }
  fabric_guest(const fabric_guest&) = delete;
  fabric_guest& operator=(const fabric_guest&) = delete;
  ~fabric_guest() { fabric_.set_guest(nullptr); }

  request_exchange& requests() noexcept { return requests_; }

  /// Null if the peer is lost.
  link* link_to(int peer, const fabric::member& through) {
    try {
      return &fabric_.connect(peer, through);
    } catch (const failure& failed) {
      log_.lost(peer, failed.cause);
      return nullptr;
    }
  }

  link* link_to(int peer) {
    const auto [known, is_new] = links_.try_emplace(peer);
    if (is_new) known->second = link_to(peer, fabric_.member_for(peer));
    return known->second;
  }

 private:
  std::size_t packet_limit(int peer) override {
    const link* const way = link_to(peer);
    return way != nullptr ? way->traits.packet_limit : 256;
  }

  bool try_send(int peer, bytes_view packet, bool more) override {
    link* const way = link_to(peer);
    return way != nullptr && way->try_send(fabric::guest_header, packet, more);
  }

  void flush(int peer) override { link_to(peer)->flush(); }

  fabric& fabric_;
  reporter log_;
  std::unordered_map<int, link*> links_;
  request_exchange requests_;
};

class over_transports final : public window {
 public:
  explicit over_transports(const activation& given)
      : home(given.home), ranks(given.ranks), log(given.log) {}

  std::unique_ptr<window_route> attach(const window_plan& plan) override;

  lane& home;
  const job& ranks;
  reporter log;
  std::map<const fabric*, fabric_guest> guests;  ///< The lane guards it.
};

class transport_route final : public remote_route {
 public:
  transport_route(over_transports& owner, const window_plan& plan)
      : remote_route(owner.home, plan),
        owner_(owner),
        fabric_(plan.transports),
        has_own_transports_(plan.has_own_transports) {
    for (const fabric::member& each : fabric_->members()) {
      const bool is_needed = std::ranges::any_of(plan.members, [&](const window_member& peer) {
        return &fabric_->member_for(peer.job_rank) == &each;
      });
      if (!is_needed) continue;
      auto opened = each.carrier->open_up(plan.memory, plan.wants_device_atomics);
      if (!opened) continue;
      own_.entrances.push_back({each.name, opened->where.address, opened->where.key});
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
    for (const fabric::member& each : fabric_->members()) {
      if (agree && each.name == own_.atomics_through) device_ = &each;
    }
    for (const part_address& each : all) {
      const int peer = job_rank(static_cast<int>(peers_.size()));
      peers_.push_back({way_in(each, &fabric_->member_for(peer)), way_in(each, device_)});
    }
    guest_ =
        &owner_.guests.try_emplace(fabric_.get(), owner_.home, *fabric_, owner_.log).first->second;
    join(guest_->requests(), device_ != nullptr);
  }

  // A user who takes shared memory away from the transports means windows too.
  [[nodiscard]] bool prefers_mapping(int rank) const override {
    return fabric_->path_to(job_rank(rank)).link == "memory";
  }

  void stop() override {
    leave();
    if (!guest_->requests().serves_any()) owner_.guests.erase(fabric_.get());
  }

 private:
  struct direct_way {
    const fabric::member* through = nullptr;  ///< Null if there is none.
    remote_memory part = {};
    link* connected = nullptr;
  };

  struct peer_ways {
    direct_way copies;
    direct_way atomics;
  };

  // A device reaches the ranks of its own host too, though their pairs have a faster way.
  [[nodiscard]] bool reaches_all(const fabric::member& candidate) const {
    for (int rank = 0; rank < size(); ++rank) {
      const int peer = job_rank(rank);
      if (!owner_.ranks.shares_host_with(peer) && &fabric_->member_for(peer) != &candidate) {
        return false;
      }
    }
    return true;
  }

  static direct_way way_in(const part_address& part, const fabric::member* through) {
    for (const entrance& each : part.entrances) {
      if (through != nullptr && each.transport == through->name) {
        return {through, {each.address, each.key}};
      }
    }
    return {};
  }

  direct_access::outcome try_directly(int rank, direct_access wanted,
                                      copy_observer& observer) override {
    peer_ways& peer = peers_[static_cast<std::size_t>(rank)];
    const bool copies =
        wanted.what == direct_access::kind::read || wanted.what == direct_access::kind::write;
    direct_way& way = copies ? peer.copies : peer.atomics;
    if (way.through != nullptr && way.connected == nullptr) {
      way.connected = guest_->link_to(job_rank(rank), *way.through);
    }
    if (way.connected == nullptr) return direct_access::outcome::refused;
    wanted.remote = {way.part.address + wanted.remote.address, way.part.key};
    return way.connected->access(wanted, observer);
  }

  // The survivors cannot close the window together, and so end its own transports as they come.
  bool cut_off(int rank) override {
    fabric_->close_links_to(job_rank(rank));
    for (const fabric::member& each : fabric_->members()) {
      if (has_own_transports_) each.carrier->wind_down();
    }
    return true;
  }

  over_transports& owner_;
  std::shared_ptr<fabric> fabric_;  // this window's reference to the framework
  bool has_own_transports_;
  std::vector<std::unique_ptr<open_memory>> opened_;
  part_address own_;
  std::vector<peer_ways> peers_;
  const fabric::member* device_ = nullptr;
  fabric_guest* guest_ = nullptr;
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
