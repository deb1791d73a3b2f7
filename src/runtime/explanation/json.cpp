// Explanations, diagnostics and counters for programs. They share a file because its header is slow
// to compile.
#include <array>
#include <nlohmann/json.hpp>

#include "runtime/explanation/counters.hpp"
#include "runtime/explanation/explanation.hpp"

namespace parley::detail {
namespace {

using json = nlohmann::ordered_json;

/// Names and messages come from outside, and need not be UTF-8.
std::string as_line(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

template <class Items, class Convert>
json list_of(const Items& items, Convert convert) {
  json list = json::array();
  for (const auto& each : items) list.push_back(convert(each));
  return list;
}

json of_host(const verdict::host& host) { return {{"name", host.name}, {"ranks", host.ranks}}; }

json of_candidate(const verdict::candidate& candidate) {
  return {{"component", candidate.component}, {"outcome", name_of(candidate.outcome)},
          {"ranks", candidate.ranks},         {"why", candidate.why},
          {"code", candidate.code},           {"remedy", candidate.remedy}};
}

json of_framework(const verdict::framework& framework) {
  return {{"name", framework.name},
          {"open", framework.open},
          {"candidates", list_of(framework.candidates, of_candidate)}};
}

json of_finding(const finding& found) {
  return {{"code", found.code}, {"reason", found.reason}, {"remedy", found.remedy}};
}

json of_port(const explanation::port& port) {
  return {{"name", port.seen.name()},
          {"ranks", port.ranks},
          {"state", port.seen.state},
          {"link", port.seen.link},
          {"gigabits_per_second", port.seen.gigabits_per_second},
          {"driver", port.driver},
          {"obstacles", list_of(port.seen.obstacles, of_finding)}};
}

json of_setting(const setting& given) {
  return {{"name", given.name}, {"value", given.value}, {"origin", given.origin}};
}

json of_wire(const path::wire& wire) {
  return {{"transport", wire.transport},
          {"device", wire.device},
          {"link", wire.link},
          {"gigabits_per_second", wire.gigabits_per_second}};
}

json of_traffic(const counters::traffic& flow) {
  return {{"messages", flow.messages}, {"bytes", flow.bytes}};
}

json of_peer(const counters::peer& peer) {
  return {{"rank", peer.rank},
          {"path",
           {{"component", peer.path.component},
            {"transport", peer.path.transport},
            {"device", peer.path.device},
            {"link", peer.path.link}}},
          {"sent", of_traffic(peer.sent)},
          {"received", of_traffic(peer.received)},
          {"received_eagerly", peer.received_eagerly},
          {"received_by_rendezvous", peer.received_by_rendezvous},
          {"active_sent", of_traffic(peer.active_sent)},
          {"active_received", of_traffic(peer.active_received)}};
}

json of_bucket(const counters::bucket& bucket) {
  return {{"limit_ns", bucket.limit.count()}, {"waits", bucket.waits}};
}

json of_device_traffic(const counters::device_traffic& counted) {
  return {{"mapped", of_traffic(counted.mapped)},
          {"staged", of_traffic(counted.staged)},
          {"direct", of_traffic(counted.direct)},
          {"mappings_opened", counted.mappings_opened},
          {"mappings", counted.mappings}};
}

json of_device_route(const explanation::device_route& taken) {
  const auto [name, description] = device_way_names.at(taken.way);
  return {{"ranks", taken.ranks},
          {"way", name},
          {"bytes_received", taken.bytes},
          {"description", description}};
}

json of_work(const counters::work& done) {
  return {{"polls", done.polls},
          {"empty_polls", done.empty_polls},
          {"bytes_sent", done.bytes_sent},
          {"bytes_received", done.bytes_received},
          {"time_ns", done.time.count()}};
}

json of_lane(const counters::lane& counted) {
  json collectives = json::object();
  for (const auto& [kind, sum] : counted.collectives)
    collectives[kind] = {{"calls", sum.calls}, {"bytes", sum.bytes}};
  return {{"peers", list_of(counted.peers, of_peer)},
          {"unexpected", counted.unexpected},
          {"most_unexpected", counted.most_unexpected},
          {"credit_stalls", counted.credit_stalls},
          {"polls", counted.polls},
          {"empty_polls", counted.empty_polls},
          {"sleeps", counted.sleeps},
          {"wake_ups", counted.wake_ups},
          {"hand_overs", counted.hand_overs},
          {"device", of_device_traffic(counted.device)},
          {"application", of_work(counted.application)},
          {"background", of_work(counted.background)},
          {"collectives", collectives},
          {"custom", counted.custom},
          {"latencies", list_of(counted.latencies, of_bucket)}};
}

json of_balance(const balance_record& done) {
  return {{"collection", done.title},
          {"times", done.times},
          {"moved", done.moved},
          {"balancer", done.strategy},
          {"reason", done.reason},
          {"imbalance_before", done.imbalance_before},
          {"imbalance_after", done.imbalance_after}};
}

json of_actor(const counters::progress_actor& actor) {
  return {{"lanes", actor.lanes},
          {"cpus", actor.cpus},
          {"cpu_time_ns", actor.cpu_time.count()},
          {"sleeps", actor.sleeps},
          {"wake_ups", actor.wake_ups},
          {"done", of_work(actor.done)}};
}

}  // namespace

std::string to_json(const counters& counted, const job& ranks) {
  return as_line({{"format_version", 1},
                  {"rank", ranks.rank},
                  {"ranks", ranks.size},
                  {"progress", counted.progress},
                  {"lanes", list_of(counted.lanes, of_lane)},
                  {"progress_actors", list_of(counted.progress_actors, of_actor)},
                  {"windows",
                   {{"puts", of_traffic(counted.windows.puts)},
                    {"gets", of_traffic(counted.windows.gets)},
                    {"atomics", of_traffic(counted.windows.atomics)}}},
                  {"cpu_time_ns", counted.cpu_time.count()}});
}

std::string to_json(const explanation& whole) {
  const auto of_route = [&](const route& taken) -> json {
    constexpr std::array peers{"same_rank", "same_host", "other_host"};
    return {{"ranks", taken.ranks},
            {"to", peers.at(static_cast<std::size_t>(taken.apart))},
            {"component", taken.way.component},
            {"transport", taken.way.transport},
            {"device", taken.way.device},
            {"link", taken.way.link},
            {"gigabits_per_second", taken.way.gigabits_per_second},
            {"wires", list_of(wires_of(taken.way), of_wire)},
            {"bytes_sent", taken.bytes},
            {"description", in_words(taken, whole)}};
  };
  return as_line({{"severity", name_of(severity::explanation)},
                  {"hosts", list_of(whole.agreed.hosts, of_host)},
                  {"interface", whole.interface},
                  {"paths", list_of(whole.routes, of_route)},
                  {"device_paths", list_of(whole.device_routes, of_device_route)},
                  {"balances", list_of(whole.balances, of_balance)},
                  {"frameworks", list_of(whole.agreed.frameworks, of_framework)},
                  {"rdma_ports", list_of(whole.ports, of_port)},
                  {"parameters", list_of(whole.changed, of_setting)}});
}

std::string to_json(const diagnostic& said) {
  return as_line({{"severity", name_of(said.severity)},
                  {"ranks", said.ranks},
                  {"origin", said.origin},
                  {"code", said.code},
                  {"summary", said.summary},
                  {"details", said.details},
                  {"remedy", said.remedy}});
}

}  // namespace parley::detail
