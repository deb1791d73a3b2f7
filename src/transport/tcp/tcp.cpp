#include <algorithm>
#include <unordered_map>

#include "platform/tcp/options.hpp"
#include "reactor/lane.hpp"
#include "transport/rails.hpp"
#include "transport/tcp/connection.hpp"

namespace parley::detail::tcp {
namespace {

using namespace std::chrono_literals;

/// Up to this many sockets, reading each is quicker than asking `epoll` and then reading one.
constexpr std::size_t direct_poll_limit = 3;

/// After this many arrivals with no sleep between, sockets that are read directly leave `epoll`.
constexpr std::uint64_t busy_streak = 16;

// Once so many tests in a row have found nothing, only one in so many makes a system call.
constexpr std::uint64_t glances_per_look = 256;

/// How often a connection with unacknowledged bytes is checked.
constexpr duration silence_check_interval = 1s;

/// Where this rank must listen. Throws `failure` if the job needs an interface that is not there.
std::vector<local_address> addresses_for(const job& ranks, const settings& config,
                                         const std::vector<local_address>& all) {
  const auto is_loopback = [](const local_address& own) { return own.address.is_loopback(); };
  std::vector<local_address> chosen = outward_addresses(ranks, config, all);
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

class tcp_transport final : public transport, private event_source, private alarms::listener {
 public:
  tcp_transport(const activation& given, std::vector<local_address> all,
                const std::vector<local_address>& listening)
      : ranks_(given.ranks),
        log_(given.log),
        lane_(lane::of(given.home)),
        own_addresses_(std::move(all)),
        options_(options_from(given.config)),
        manager_(ranks_, log_, options_, listening) {}

  [[nodiscard]] std::string address() const override { return publish(manager_.points()); }

  void start(const address_book& addresses) override {
    addresses_ = addresses;
    manager_.start(
        lane_.descriptors(),
        [this](int peer, descriptor socket) {
          watch_inputs();
          open_.push_back(&connection_to(peer));
          open_.back()->open(std::move(socket), sink());
        },
        [this](int peer, finding cause) { log_.lost(peer, std::move(cause)); });
    lane_.add(*this);
    schedule_check();  // now, while there is a descriptor for the timer
  }

  link& connect(int peer) override {
    manager_.call(peer, points_of(peer));
    lane_.waiting().wake_sleepers();  // They must learn of the timers.
    return connection_to(peer);
  }

  [[nodiscard]] path path_to(int peer) const override {
    const std::vector<listening_point> points = points_of(peer);
    auto remote = manager_.address_of(peer);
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
    manager_.stop();
    if (next_check_) lane_.timers().remove(*std::exchange(next_check_, std::nullopt));
    for (connection* each : open_) each->close();
  }

 private:
  int poll() override {
    int work = manager_.is_busy() ? manager_.poll() : 0;
    work += open_.size() > direct_poll_limit ? lane_.descriptors().dispatch() : receive_directly();
    if (work != 0) quiet_glances_ = 0;
    return work;
  }

  int receive_directly() {
    int work = 0;
    for (connection* each : open_) {
      if (!each->receive()) continue;
      ++work;  // So the lane is not armed after this poll, and calls `arm` before it sleeps.
      if (++streak_ >= busy_streak) each->watch_input(false);
    }
    return work;
  }

  // The actor may have to wait for the CPU, so a loop of tests still looks now and then.
  int glance() override {
    if (++quiet_glances_ > glances_per_look && !manager_.is_busy()) {
      watch_inputs();
      if (quiet_glances_ % glances_per_look != 0) return 0;
    }
    return poll();
  }

  duration arm() override {
    watch_inputs();
    return manager_.is_busy() ? connection_manager::timer_resolution : no_limit;
  }

  void watch_inputs() {
    if (std::exchange(streak_, 0) < busy_streak) return;
    for (connection* each : open_) each->watch_input(true);
  }

  void schedule_check() {
    if (!next_check_)
      next_check_ = lane_.timers().set(clock::now() + silence_check_interval, *this);
  }

  // The kernel's retries space out by doubling, so they need twice as long to find a mended path.
  void on_alarm(errc cause) noexcept override {
    next_check_.reset();
    if (cause != errc{}) return;
    for (connection* each : open_) {
      if (each->check_for_silence(2 * options_.partition)) schedule_check();
    }
  }

  connection& connection_to(int peer) {
    connection& found = connections_
                            .try_emplace(peer, ranks_.rank, peer, lane_.descriptors(), log_,
                                         [this] { schedule_check(); })
                            .first->second;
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
  connection_manager::options options_;
  connection_manager manager_;
  std::optional<alarms::entry> next_check_;
  std::unordered_map<int, connection> connections_;
  std::vector<connection*>
      open_;  ///< Grows only in the connection manager's handlers, never in a sink's.
  std::uint64_t streak_ = 0;
  std::uint64_t quiet_glances_ = 0;
  bool winding_down_ = false;
};

answer probe(const probe_context& context) try {
  offer made{.priority = 10,
             .capabilities = capability::reaches_host | capability::reaches_network,
             .merit = "it works over any network"};
  const std::vector<local_address> all = list_addresses();
  if (!further_rails(context.ranks, context.config, all).empty()) {
    made.merit += ", and stripes large messages over interfaces that are equally fast";
  }
  for (const local_address& own : addresses_for(context.ranks, context.config, all)) {
    if (std::find(made.devices.begin(), made.devices.end(), own.interface) == made.devices.end()) {
      made.devices.push_back(own.interface);
    }
  }
  return made;
} catch (const failure& problem) {
  return decline{problem.cause.code, problem.cause.reason, problem.cause.remedy};
}

// The first rail listens on all addresses, so that it finds any way that there is.
std::unique_ptr<transport> activate(const activation& given) {
  const std::vector<local_address> all = list_addresses();
  const auto listening_on = [&all](std::vector<local_address> some) {
    return [&all, some = std::move(some)](const activation& own) {
      return std::make_unique<tcp_transport>(own, all, some);
    };
  };
  std::vector<rail_plan> plans{
      {.reaches_own_host = true,
       .is_required = true,
       .make = listening_on(addresses_for(given.ranks, given.config, all))}};
  for (const local_address& each : further_rails(given.ranks, given.config, all)) {
    plans.push_back({.network = subnet_of(each), .make = listening_on({each})});
  }
  return join_rails(given, plans);
}

}  // namespace
}  // namespace parley::detail::tcp

namespace parley::detail {

extern const component<transport> transport_tcp{.name = "tcp",
                                                .parameters = tcp::all_parameters(),
                                                .probe = tcp::probe,
                                                .activate = tcp::activate};

}  // namespace parley::detail
