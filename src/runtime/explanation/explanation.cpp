#include "runtime/explanation/explanation.hpp"

#include <algorithm>
#include <set>

#include "base/archive.hpp"
#include "config/runtime_parameters.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<path::wire> =
    std::tuple{&path::wire::transport, &path::wire::device, &path::wire::link,
               &path::wire::gigabits_per_second};
template <>
inline constexpr auto fields_of<path> =
    std::tuple{&path::component, &path::transport,           &path::device,
               &path::link,      &path::gigabits_per_second, &path::wires};
template <>
inline constexpr auto fields_of<route> =
    std::tuple{&route::apart, &route::way, &route::bytes, &route::ranks};
template <>
inline constexpr auto fields_of<rdma_port> = std::tuple{&rdma_port::device,
                                                        &rdma_port::number,
                                                        &rdma_port::state,
                                                        &rdma_port::link,
                                                        &rdma_port::gigabits_per_second,
                                                        &rdma_port::obstacles};
template <>
inline constexpr auto fields_of<balance_record> = std::tuple{
    &balance_record::title,          &balance_record::times,  &balance_record::moved,
    &balance_record::strategy,       &balance_record::reason, &balance_record::imbalance_before,
    &balance_record::imbalance_after};
template <>
inline constexpr auto fields_of<observation> = std::tuple{
    &observation::routes, &observation::ports, &observation::device_bytes, &observation::balances};

namespace {

void add_route(std::vector<route>& routes, const route& added) {
  const auto same = std::find_if(routes.begin(), routes.end(), [&](const route& known) {
    return known.apart == added.apart && known.way == added.way;
  });
  if (same == routes.end()) return routes.push_back(added);
  same->bytes += added.bytes;
  add_ranks(same->ranks, added.ranks);
}

void add_port(std::vector<explanation::port>& ports, const explanation::port& added) {
  const auto same = std::find_if(ports.begin(), ports.end(), [&](const explanation::port& known) {
    return known.seen == added.seen && known.driver == added.driver;
  });
  if (same == ports.end()) return ports.push_back(added);
  add_ranks(same->ranks, added.ranks);
}

bool has_chosen(const verdict& agreed, std::string_view framework, std::string_view component) {
  for (const verdict::framework& each : agreed.frameworks) {
    if (each.name != framework) continue;
    return std::any_of(each.candidates.begin(), each.candidates.end(), [&](const auto& candidate) {
      return candidate.component == component && candidate.outcome == verdict::outcome::chosen;
    });
  }
  return false;
}

std::string driver_of(const rdma_port& port, const observation& seen, const verdict& agreed) {
  for (const route& each : seen.routes) {
    const auto is_on_it = [&](const path::wire& wire) {
      return wire.device == port.name() || wire.device == port.device;
    };
    if (std::ranges::none_of(wires_of(each.way), is_on_it)) continue;
    return has_chosen(agreed, "transport", each.way.transport) ? "transport/" + each.way.transport
                                                               : "messaging/" + each.way.component;
  }
  return {};
}

}  // namespace

std::vector<path::wire> wires_of(const path& way) {
  if (!way.wires.empty() || way.transport.empty()) return way.wires;
  return {{way.transport, way.device, way.link, way.gigabits_per_second}};
}

observation observe(messaging& engine, const std::vector<std::uint64_t>& bytes_sent,
                    const job& ranks, const std::vector<decision>& all) {
  observation seen{.ports = list_rdma_ports()};
  std::set<std::pair<distance, std::vector<std::size_t>>> classes_seen;
  for (int peer = 0; peer < ranks.size; ++peer) {
    const distance apart = distance_between(all.at(0).votes, ranks.rank, peer);
    std::vector<std::size_t> kinds;
    kinds.reserve(all.size());
    for (const decision& made : all) {
      kinds.push_back(made.votes.kind_of.at(static_cast<std::size_t>(peer)));
    }
    const bool is_first_of_class = classes_seen.emplace(apart, std::move(kinds)).second;
    const std::uint64_t bytes = bytes_sent[static_cast<std::size_t>(peer)];
    // A receiver pulls large messages, over devices of its own choice.
    const traffic_log::peer_traffic& counted = engine.traffic().with(peer);
    if (is_first_of_class || bytes + counted.received.bytes + counted.active_sent.bytes > 0) {
      add_route(seen.routes, {apart, engine.path_to(peer), bytes, {ranks.rank}});
    }
  }
  return seen;
}

std::string pack_observation(const observation& seen) { return pack(seen); }

explanation assemble_explanation(verdict agreed, const rank_values& observations,
                                 std::vector<setting> parameters) {
  explanation whole{.agreed = std::move(agreed), .changed = std::move(parameters)};
  for (std::size_t way = 0; way < device_way_names.size(); ++way)
    whole.device_routes.push_back({way});
  for (int rank = 0; rank < observations.ranks(); ++rank) {
    if (observations[rank].empty()) continue;  // it is lost
    const auto seen = unpack<observation>(observations[rank]);
    for (const route& each : seen.routes) add_route(whole.routes, each);
    whole.balances.insert(whole.balances.end(), seen.balances.begin(), seen.balances.end());
    for (const rdma_port& each : seen.ports) {
      add_port(whole.ports, {each, driver_of(each, seen, whole.agreed), {rank}});
    }
    for (std::size_t way = 0; way < seen.device_bytes.size(); ++way) {
      whole.device_routes.at(way).bytes += seen.device_bytes[way];
      if (seen.device_bytes[way] != 0) whole.device_routes[way].ranks.push_back(rank);
    }
  }
  std::erase_if(whole.device_routes, [](const auto& each) { return each.bytes == 0; });
  std::stable_sort(whole.routes.begin(), whole.routes.end(),
                   [](const route& left, const route& right) { return left.apart < right.apart; });

  // These only ask for the explanation.
  const std::set<any_parameter> asking{&runtime_parameters::explain,
                                       &runtime_parameters::probe_thorough,
                                       &runtime_parameters::log_format};
  std::erase_if(whole.changed, [&](const setting& each) {
    return !each.is_set || asking.contains(each.declared);
  });
  return whole;
}

}  // namespace parley::detail
