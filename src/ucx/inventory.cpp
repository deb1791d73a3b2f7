#include "ucx/inventory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace parley::detail::ucx {
namespace {

constexpr int priority = 60;

/// The words of each line of `text` whose first word, after the `#`, starts with `label`.
std::vector<std::vector<std::string>> rows(std::string_view text, std::string_view label) {
  std::vector<std::vector<std::string>> found;
  std::istringstream lines{std::string{text}};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream stream{line};
    std::vector<std::string> words;
    for (std::string word; stream >> word;) words.push_back(word);
    if (words.size() > 2 && words[1].starts_with(label)) found.push_back(std::move(words));
  }
  return found;
}

resource split_resource(const std::string& name) {
  const std::size_t slash = name.find('/');
  return {name.substr(0, slash), name.substr(slash + 1)};
}

const rdma_port* port_of(const resource& used, const std::vector<rdma_port>& ports) {
  const auto found = std::find_if(ports.begin(), ports.end(), [&](const rdma_port& port) {
    return port.name() == used.device;
  });
  return found == ports.end() ? nullptr : &*found;
}

capability capability_of(const resource& used, const std::vector<rdma_port>& ports) {
  constexpr capability anywhere = capability::reaches_host | capability::reaches_network;
  if (const rdma_port* port = port_of(used, ports)) {
    return anywhere | capability::rdma |
           (port->is_infiniband() ? capability::infiniband : capability::none);
  }
  if (is_tcp(used)) return used.device == "lo" ? capability::reaches_host : anywhere;
  // Others, such as cma and xpmem, move bulk data but cannot carry a message alone.
  const bool has_queues = used.transport == "posix" || used.transport == "sysv";
  return has_queues ? capability::reaches_host : capability::none;
}

bool is_network(const resource& used, const surroundings& here) {
  return is_tcp(used) || port_of(used, here.ports) != nullptr;
}

/// The resources that the job may use.
std::vector<resource> allowed(const inventory& found, const surroundings& here) {
  const auto offers = [&](const resource& each, capability wanted) {
    return has(capability_of(each, here.ports), wanted);
  };
  std::vector<resource> kept = found.resources;
  if (here.ranks.hosts == 1) {
    if (found.user_chose_devices) return kept;
    std::erase_if(kept, [&](const resource& each) {
      const bool asked_for = found.user_chose_transports && offers(each, capability::rdma);
      return offers(each, capability::reaches_network) && !asked_for;
    });
  } else if (std::any_of(kept.begin(), kept.end(),
                         [&](const resource& each) { return offers(each, here.required); })) {
    std::erase_if(kept, [&](const resource& each) {
      return is_network(each, here) && !offers(each, here.required);
    });
  }
  return kept;
}

double interface_speed(const std::string& name) {
  double megabits = 0;
  std::ifstream{"/sys/class/net/" + name + "/speed"} >> megabits;
  return std::max(megabits, 0.0) / 1000;
}

std::string merit_of(const offer& made) {
  for (const device& each : made.devices) {
    if (each.link == "Ethernet" || each.link == "loopback") continue;
    return fmt::format("it drives an active RDMA port ({}, {}, {} Gb/s)", each.name, each.link,
                       each.gigabits_per_second);
  }
  return "it was asked for by name";
}

decline no_rdma(const inventory& found, const surroundings& here) {
  const bool has_tcp = std::any_of(found.resources.begin(), found.resources.end(), is_tcp);
  decline result{.code = "ucx.no_rdma",
                 .reason = has_tcp ? "it found only TCP" : "it found no network",
                 .remedy = "to use UCX all the same, ask for it by name"};
  const auto active = std::find_if(here.ports.begin(), here.ports.end(),
                                   [](const rdma_port& port) { return port.is_active(); });
  if (active == here.ports.end()) return result;
  if (found.user_chose_transports || found.user_chose_devices) {
    result.reason += fmt::format(": UCX_TLS or UCX_NET_DEVICES leaves out {}", active->name());
    result.remedy = "unset them, or add the port and its transports";
  } else {
    result.reason += fmt::format(", although {} is active", active->name());
    result.remedy = "check with `ucx_info -d` that UCX has its verbs support and a provider";
    result.strands_rdma = true;
  }
  return result;
}

}  // namespace

bool is_tcp(const resource& used) { return used.transport == "tcp"; }

std::vector<resource> resources_in(std::string_view context_info) {
  std::vector<resource> resources;
  // "#  resource 1  :  md 1  dev 1  flags -- tcp/lo", where the flag `a` marks a helper that
  // serves only to make connections.
  for (const auto& words : rows(context_info, "resource")) {
    if (!words[words.size() - 2].starts_with('a'))
      resources.push_back(split_resource(words.back()));
  }
  return resources;
}

std::vector<resource> lanes_in(std::string_view endpoint_info) {
  std::vector<resource> lanes;
  // "#  lane[0]:  2:sysv/memory.0 md[2] -> md[2]/sysv/sysdev[255] am am_bw#0"
  for (const auto& words : rows(endpoint_info, "lane[")) {
    const std::size_t start = words[2].find(':') + 1;
    const bool carries_messages = std::find(words.begin(), words.end(), "am") != words.end();
    lanes.insert(carries_messages ? lanes.begin() : lanes.end(),
                 split_resource(words[2].substr(start, words[2].rfind('.') - start)));
  }
  return lanes;
}

std::string to_text(const std::vector<resource>& resources) {
  std::string text;
  for (const resource& each : resources) {
    text += fmt::format("{}{}/{}", text.empty() ? "" : ", ", each.transport, each.device);
  }
  return text;
}

device device_of(const resource& used, const std::vector<rdma_port>& ports) {
  if (const rdma_port* port = port_of(used, ports)) {
    return {used.device, port->link, port->gigabits_per_second};
  }
  if (!is_tcp(used)) return {.name = "", .link = "memory"};
  if (used.device == "lo") return {.name = used.device, .link = "loopback"};
  return {used.device, "Ethernet", interface_speed(used.device)};
}

std::optional<std::string> narrowed_devices(const inventory& found, const surroundings& here) {
  const std::vector<resource> kept = allowed(found, here);
  if (kept == found.resources) return std::nullopt;
  std::vector<std::string> names;
  for (const resource& each : kept) {
    if (is_network(each, here) && std::count(names.begin(), names.end(), each.device) == 0) {
      names.push_back(each.device);
    }
  }
  return fmt::format("{}", fmt::join(names, ","));
}

std::optional<decline> rule_out(const surroundings& here) {
  if (here.ranks.hosts == 1) {
    return decline{.code = "ucx.not_needed", .reason = "it is not needed on one host"};
  }
  if (here.ports.empty()) {
    return decline{.code = "ucx.no_rdma",
                   .reason = "this host has no RDMA device, so it would have only TCP",
                   .remedy = "to use UCX all the same, ask for it by name"};
  }
  std::optional<decline> first;
  for (const rdma_port& port : here.ports) {
    // UCX may come with a libibverbs and providers of its own.
    const auto obstacle =
        std::find_if(port.obstacles.begin(), port.obstacles.end(),
                     [](const finding& each) { return each.code != "rdma.no_provider"; });
    if (obstacle == port.obstacles.end()) return std::nullopt;
    if (!first || (port.is_active() && !first->strands_rdma)) {
      first = decline{obstacle->code, obstacle->reason, obstacle->remedy, port.is_active()};
    }
  }
  return first;
}

answer assess(const inventory& found, const surroundings& here, bool named) {
  offer made{.priority = priority, .capabilities = capability::reaches_self};
  for (const resource& each : allowed(found, here)) {
    made.capabilities = made.capabilities | capability_of(each, here.ports);
    device behind = device_of(each, here.ports);
    if (!behind.name.empty() && std::count(made.devices.begin(), made.devices.end(), behind) == 0) {
      made.devices.push_back(std::move(behind));
    }
  }
  if (!named && !has(made.capabilities, capability::rdma)) return no_rdma(found, here);
  if (const auto& low = here.cannot_pin; low && has(made.capabilities, capability::rdma)) {
    return decline{low->code, low->reason, low->remedy, true};
  }

  const bool remote = here.ranks.hosts > 1;
  if (here.ranks.size > 1 &&
      !has(made.capabilities, remote ? capability::reaches_network : capability::reaches_host)) {
    return decline{.code = "ucx.no_transport",
                   .reason = fmt::format("UCX has nothing that reaches another {}, only {}",
                                         remote ? "host" : "process", to_text(found.resources)),
                   .remedy = "check UCX_TLS and UCX_NET_DEVICES against `ucx_info -d`"};
  }
  made.merit = merit_of(made);
  return made;
}

}  // namespace parley::detail::ucx
