#include <algorithm>
#include <unordered_map>

#include "core/lane.hpp"
#include "core/spelling.hpp"
#include "transport/tcp/connection.hpp"
#include "transport/tcp/switchboard.hpp"

namespace parley::detail::tcp {
namespace {

using namespace std::chrono_literals;

const parameter<name_list> interfaces{
    .name = "interfaces",
    .default_value = {},
    .help =
        "Interfaces or subnets to use between hosts, best first, or `^` and those to avoid; "
        "empty allows all. Within a host, traffic always takes loopback."};

const parameter<duration> connect_timeout{
    .name = "connect_timeout",
    .default_value = 10s,
    .help = "How long to try one address of a peer before the next.",
    .minimum = 1ms,
    .maximum = 24h};

const parameter<duration> handshake_timeout{
    .name = "handshake_timeout",
    .default_value = 10min,
    .help =
        "How long a peer may take to answer a new connection. With `progress=manual` it "
        "answers only when its program calls Parley.",
    .minimum = 1ms,
    .maximum = 8760h};

/// Up to this many sockets, reading each is quicker than asking `epoll` and then reading one.
constexpr std::size_t direct_poll_limit = 3;

/// After this many arrivals with no sleep between, sockets that are read directly leave `epoll`.
constexpr std::uint64_t busy_streak = 16;

/// Asio's timers cannot wake the lane, so during a handshake it sleeps no longer than this.
constexpr duration timer_resolution = 50ms;

std::string names_of(const std::vector<local_address>& addresses) {
  std::vector<std::string> names;
  names.reserve(addresses.size());
  for (const local_address& own : addresses) {
    names.push_back(fmt::format("{} {}", own.interface.name, own.address.to_string()));
  }
  return names.empty() ? "none" : joined(names);
}

/// Where this rank must listen. Throws `failure` if the job needs an interface that is not there.
std::vector<local_address> addresses_for(const job& ranks, const settings& config,
                                         const std::vector<local_address>& all) {
  const auto is_loopback = [](const local_address& own) { return own.address.is_loopback(); };
  const name_list& wanted = config[interfaces];
  std::vector<local_address> chosen = allowed_addresses(all, wanted);
  if (ranks.hosts > 1) std::erase_if(chosen, is_loopback);
  // One host needs none of them, but a list that matches nothing is a mistake there too.
  if (chosen.empty() && (ranks.hosts > 1 || (!wanted.names.empty() && !wanted.excludes))) {
    throw failure(
        {"tcp.no_interface",
         fmt::format("no allowed network interface is up (those that are up: {})", names_of(all)),
         "Bring one up that joins the hosts, or change transport.tcp.interfaces."});
  }
  if (ranks.hosts == 1) chosen.clear();

  const int host = ranks.host_of.at(static_cast<std::size_t>(ranks.rank));
  if (ranks.hosts == 1 || std::count(ranks.host_of.begin(), ranks.host_of.end(), host) > 1) {
    const auto loopback = std::find_if(all.begin(), all.end(), is_loopback);
    if (loopback == all.end()) {
      throw failure(
          {"tcp.no_loopback", "the loopback interface is down", "Bring it up: ip link set lo up."});
    }
    chosen.push_back(*loopback);
  }
  return chosen;
}

class tcp_transport final : public transport, private event_source {
 public:
  explicit tcp_transport(const activation& given)
      : ranks_(given.ranks),
        log_(given.log),
        lane_(given.home),
        own_addresses_(survey_addresses()),
        switchboard_(ranks_, log_, {given.config[connect_timeout], given.config[handshake_timeout]},
                     addresses_for(ranks_, given.config, own_addresses_)) {}

  [[nodiscard]] std::string address() const override { return publish(switchboard_.points()); }

  void start(const address_book& addresses) override {
    addresses_ = addresses;
    switchboard_.start(lane_.descriptors(), [this](int peer, descriptor socket) {
      watch_inputs();
      open_.push_back(&connection_to(peer));
      open_.back()->open(std::move(socket), sink());
    });
    lane_.add(*this);
  }

  link& connect(int peer) override {
    switchboard_.call(peer, points_of(peer));
    lane_.wake_sleepers();  // They must learn of the timers.
    return connection_to(peer);
  }

  [[nodiscard]] path path_to(int peer) const override {
    const std::vector<listening_point> points = points_of(peer);
    auto remote = switchboard_.address_of(peer);
    if (!remote && !points.empty()) remote = points.front().address;
    const device way = remote ? interface_towards(*remote, own_addresses_) : device{};
    return {.transport = "tcp",
            .device = way.name,
            .link = way.link,
            .gigabits_per_second = way.gigabits_per_second};
  }

  void wind_down() override {
    winding_down_ = true;
    for (auto& [peer, each] : connections_) each.expect_end();
  }

  [[nodiscard]] bool is_idle() const override {
    return std::none_of(open_.begin(), open_.end(), std::mem_fn(&connection::has_output));
  }

  void stop() override {
    lane_.remove(*this);
    switchboard_.stop();
    for (connection* each : open_) each->close();
  }

 private:
  int poll() override {
    int work = switchboard_.is_busy() ? switchboard_.poll() : 0;
    if (open_.size() > direct_poll_limit) return work + lane_.descriptors().dispatch();
    for (connection* each : open_) {
      if (!each->receive()) continue;
      ++work;  // So the lane is not armed after this poll, and calls `arm` before it sleeps.
      if (++streak_ >= busy_streak) each->watch_input(false);
    }
    return work;
  }

  duration arm() override {
    watch_inputs();
    return switchboard_.is_busy() ? timer_resolution : no_limit;
  }

  void watch_inputs() {
    if (std::exchange(streak_, 0) < busy_streak) return;
    for (connection* each : open_) each->watch_input(true);
  }

  connection& connection_to(int peer) {
    connection& found =
        connections_.try_emplace(peer, ranks_.rank, peer, lane_.descriptors(), log_).first->second;
    if (winding_down_) found.expect_end();
    return found;
  }

  [[nodiscard]] std::vector<listening_point> points_of(int peer) const {
    return points_to_try(read_published(addresses_(peer)), ranks_.shares_host_with(peer),
                         own_addresses_);
  }

  const job& ranks_;
  reporter log_;
  lane& lane_;
  std::vector<local_address> own_addresses_;
  address_book addresses_;
  switchboard switchboard_;
  std::unordered_map<int, connection> connections_;
  std::vector<connection*> open_;  ///< Grows only in the switchboard's handlers, never in a sink's.
  std::uint64_t streak_ = 0;
  bool winding_down_ = false;
};

answer probe(const probe_context& context) try {
  offer made{.priority = 10,
             .capabilities = capability::reaches_host | capability::reaches_network,
             .merit = "it works over any network"};
  for (const local_address& own :
       addresses_for(context.ranks, context.config, survey_addresses())) {
    if (std::find(made.devices.begin(), made.devices.end(), own.interface) == made.devices.end()) {
      made.devices.push_back(own.interface);
    }
  }
  return made;
} catch (const failure& problem) {
  return decline{problem.cause.code, problem.cause.reason, problem.cause.remedy};
}

std::unique_ptr<transport> activate(const activation& given) {
  return std::make_unique<tcp_transport>(given);
}

}  // namespace
}  // namespace parley::detail::tcp

namespace parley::detail {

extern const component<transport> transport_tcp{
    .name = "tcp",
    .parameters = {&tcp::interfaces, &tcp::connect_timeout, &tcp::handshake_timeout},
    .probe = tcp::probe,
    .activate = tcp::activate};

}  // namespace parley::detail
