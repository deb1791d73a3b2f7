// Explanations and diagnostics for programs. They share a file because its header is slow to
// compile.
#include <array>
#include <nlohmann/json.hpp>

#include "explanation/explanation.hpp"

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

}  // namespace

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
            {"bytes_sent", taken.bytes},
            {"description", in_words(taken, whole)}};
  };
  return as_line({{"severity", name_of(severity::explanation)},
                  {"hosts", list_of(whole.agreed.hosts, of_host)},
                  {"paths", list_of(whole.routes, of_route)},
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
