#include "platform/ucx/module/wiring.hpp"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "base/archive.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<ucx::socket_address> =
    std::tuple{&ucx::socket_address::host, &ucx::socket_address::port};
template <>
inline constexpr auto fields_of<device> =
    std::tuple{&device::name, &device::link, &device::gigabits_per_second};
template <>
inline constexpr auto fields_of<ucx::worker_address> = std::tuple{
    &ucx::worker_address::ucp, &ucx::worker_address::listeners, &ucx::worker_address::expected};

namespace ucx {
namespace {

// Beside faster lanes UCX may open TCP lanes that it never sends a message on. To make and check a
// connection takes less than this.
constexpr std::uint64_t bytes_of_an_idle_lane = std::uint64_t{16} << 10U;

constinit std::mutex wiring_mutex;
constinit intrusive_list<wiring> wirings;
constinit std::uint64_t connections_made = 0;

}  // namespace

worker_address unpack_address(const std::string& bytes) { return unpack<worker_address>(bytes); }

wiring::wiring(surroundings here, reporter log) : here_(std::move(here)), log_(std::move(log)) {
  const std::scoped_lock lock{wiring_mutex};
  wirings.append<&wiring::in_wirings_>(*this);
}

wiring::~wiring() {
  const std::scoped_lock lock{wiring_mutex};
  wirings.erase<&wiring::in_wirings_>(*this);
}

// UCX has no call that tells its ports.
void wiring::open(const inventory& found, const std::function<void()>& make_worker) {
  expected_ = expected_port(found, here_);
  const std::vector<socket_address> before = listening_sockets();
  make_worker();
  std::vector<socket_address> after = listening_sockets();
  std::erase_if(after, [&](const auto& each) { return std::ranges::count(before, each) > 0; });
  const std::scoped_lock lock{wiring_mutex};
  listeners_ = std::move(after);
}

std::string wiring::pack_address(std::string ucp) const {
  const std::scoped_lock lock{wiring_mutex};
  return pack(worker_address{std::move(ucp), listeners_, expected_});
}

void wiring::connect(int peer, worker_address theirs, std::vector<resource> lanes) {
  if (expected_ && theirs.expected && !here_.ranks.shares_host_with(peer)) {
    if (auto slow = check_lanes(lanes, *expected_, *theirs.expected, here_.ports)) {
      log_.report(*std::move(slow));
    }
  }
  const std::scoped_lock lock{wiring_mutex};
  connections_[peer] = {std::move(lanes), std::move(theirs.listeners)};
  ++connections_made;
}

path wiring::path_to(int peer, std::vector<resource> lanes, std::uint64_t polls) {
  if (lanes.empty()) return path_over({}, here_.ports);
  const std::scoped_lock lock{wiring_mutex};
  for (const wiring* each = wirings.first; each != nullptr; each = each->in_wirings_.next) {
    const auto known = each->connections_.find(peer);
    if (each == this || known == each->connections_.end()) continue;
    lanes.insert(lanes.end(), known->second.lanes.begin(), known->second.lanes.end());
  }
  const bool is_tcp_first = is_tcp(lanes.front());
  const std::vector<resource> routed =
      tcp_wires_to(peer, is_tcp_first ? 0 : bytes_of_an_idle_lane, polls);
  // Without /proc there are no sockets to see, and UCX's word is all that there is.
  if (!is_tcp_first || !routed.empty()) std::erase_if(lanes, is_tcp);
  lanes.insert(is_tcp_first ? lanes.begin() : lanes.end(), routed.begin(), routed.end());
  return path_over(std::move(lanes), here_.ports);
}

// The peer pulls large messages through connections that it made. Those show only its host.
std::vector<resource> wiring::tcp_wires_to(int peer, std::uint64_t least_bytes,
                                           std::uint64_t polls) {
  std::vector<socket_address> ours;
  std::vector<socket_address> theirs;
  for (const wiring* each = wirings.first; each != nullptr; each = each->in_wirings_.next) {
    ours.insert(ours.end(), each->listeners_.begin(), each->listeners_.end());
    const auto known = each->connections_.find(peer);
    if (known == each->connections_.end()) continue;
    theirs.insert(theirs.end(), known->second.listeners.begin(), known->second.listeners.end());
  }
  if (ours.empty() || theirs.empty()) return {};
  if (const std::pair now{polls, connections_made}; std::exchange(surveyed_at_, now) != now) {
    sockets_ = tcp_connections();
  }

  std::set<std::string> interfaces;
  for (const tcp_connection& each : sockets_) {
    if (each.bytes < least_bytes || each.interface.empty()) continue;
    const bool is_from_there =
        std::ranges::count(ours, each.local) > 0 &&
        std::ranges::count(theirs, each.remote.host, &socket_address::host) > 0 &&
        (each.interface == "lo") == here_.ranks.shares_host_with(peer);
    if (is_from_there || std::ranges::count(theirs, each.remote) > 0) {
      interfaces.insert(each.interface);
    }
  }
  std::vector<resource> wires;
  wires.reserve(interfaces.size());
  for (const std::string& name : interfaces) wires.push_back({"tcp", name});
  return wires;
}

}  // namespace ucx
}  // namespace parley::detail
