#include "platform/ucx/inventory.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>
#include <tuple>

#include "parley/component/parameter.hpp"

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

/// The resources that the job may use.
std::vector<resource> allowed(const inventory& found, const surroundings& here) {
  const auto offers = [&](const resource& each, capability wanted) {
    return has(capability_of(each, here.ports), wanted);
  };
  std::vector<resource> kept = found.resources;
  // UCX would call the peer's address there, and reach this host.
  std::erase_if(kept, [&](const resource& each) {
    return is_tcp(each) && !found.device_list &&
           std::ranges::count(here.ranks.ambiguous_interfaces, each.device) != 0;
  });
  if (here.ranks.hosts == 1) {
    if (found.device_list) return kept;
    std::erase_if(kept, [&](const resource& each) {
      const bool asked_for = found.transport_list && offers(each, capability::rdma);
      return offers(each, capability::reaches_network) && !asked_for;
    });
  } else if (std::any_of(kept.begin(), kept.end(),
                         [&](const resource& each) { return offers(each, here.required); })) {
    std::erase_if(kept, [&](const resource& each) {
      return is_network(each, here.ports) && !offers(each, here.required);
    });
  }
  return kept;
}

double interface_speed(const std::string& name) {
  double megabits = 0;
  std::ifstream{"/sys/class/net/" + name + "/speed"} >> megabits;
  return std::max(megabits, 0.0) / 1000;
}

/// The names in one of UCX's lists, and whether a leading `^` turns it round.
name_list split_list(const std::string& text) {
  name_list list{.excludes = text.starts_with('^')};
  std::istringstream parts{text.substr(list.excludes ? 1 : 0)};
  for (std::string name; std::getline(parts, name, ',');) list.names.push_back(name);
  return list;
}

bool allows_rdma(const name_list& transports) {
  const auto lists = [&](std::string_view family) {
    return std::ranges::any_of(transports.names, [&](const std::string& name) {
      return transports.excludes ? name == family : name.find(family) != std::string::npos;
    });
  };
  if (transports.excludes) return !lists("ib") && !lists("ud");  // rc connects through ud
  return std::ranges::any_of(std::array{"all", "ib", "rc", "ud", "dc", "srd"}, lists);
}

/// The user's setting that keeps UCX from `port`, as `NAME=VALUE`; empty if none does.
std::string setting_against(const rdma_port& port, const inventory& found) {
  if (found.transport_list && !allows_rdma(split_list(*found.transport_list))) {
    return "UCX_TLS=" + *found.transport_list;
  }
  if (!found.device_list) return {};
  const name_list devices = split_list(*found.device_list);
  const bool is_listed = std::ranges::any_of(devices.names, [&](const std::string& name) {
    return name == "all" || name == port.name() || name == port.device;
  });
  return is_listed == devices.excludes ? "UCX_NET_DEVICES=" + *found.device_list : "";
}

/// The fastest active port that `suits`; null if none does.
template <class Suits>
const rdma_port* fastest_port(const surroundings& here, Suits suits) {
  const rdma_port* best = nullptr;
  for (const rdma_port& port : here.ports) {
    if (!port.is_active() || !suits(port)) continue;
    if (best == nullptr || port.gigabits_per_second > best->gigabits_per_second) best = &port;
  }
  return best;
}

const rdma_port* fastest_driven(const std::vector<resource>& resources, const surroundings& here) {
  return fastest_port(here, [&](const rdma_port& port) {
    return std::ranges::count(resources, port.name(), &resource::device) > 0;
  });
}

/// The fastest that the user's settings leave to UCX, whether or not it can drive it.
const rdma_port* fastest_wanted(const inventory& found, const surroundings& here) {
  return fastest_port(here, [&](const rdma_port& port) {
    return setting_against(port, found).empty() &&
           (here.required != capability::infiniband || port.is_infiniband());
  });
}

std::string merit_of(const rdma_port* fastest) {
  if (fastest == nullptr) return "it was asked for by name";
  return fmt::format("it drives an active RDMA port ({}, {}, {} Gb/s)", fastest->name(),
                     fastest->link, fastest->gigabits_per_second);
}

/// Why UCX has no transport on an active port.
finding why_not_driven(const rdma_port& port, const inventory& found, const surroundings& here) {
  if (found.lists_unused_rdma) {
    return {.code = "ucx.no_rdma_lane",
            .reason = "UCX lists it, but its endpoints take TCP",
            .remedy = "`ucx_info -e -u ate -P inter` shows their lanes; a later UCX may do better"};
  }
  if (!port.obstacles.empty()) return port.obstacles.front();
  return here.cannot_pin.value_or(
      finding{.code = "ucx.no_rdma",
              .reason = "UCX has no transport for it",
              .remedy = "check with `ucx_info -d` that UCX has its verbs support and a provider"});
}

/// If the user's list of devices matches none, and so is a mistake rather than a choice.
std::optional<finding> check_device_list(const inventory& found, const surroundings& here) {
  std::vector<std::string> names;
  for (const resource& each : found.unlisted) {
    if (is_network(each, here.ports) && std::ranges::count(names, each.device) == 0) {
      names.push_back(each.device);
    }
  }
  if (names.empty()) return std::nullopt;
  return finding{.code = "ucx.no_transport",
                 .reason = fmt::format("UCX_NET_DEVICES={} matches none of UCX's devices: {}",
                                       found.device_list.value_or(""), fmt::join(names, ", ")),
                 .remedy = "set UCX_NET_DEVICES to some of these, or unset it"};
}

decline no_rdma(const inventory& found, const surroundings& here) {
  const bool has_tcp = std::any_of(found.resources.begin(), found.resources.end(), is_tcp);
  const std::string seen = has_tcp ? "it found only TCP" : "it found no network";
  if (const rdma_port* port = fastest_wanted(found, here)) {
    const finding cause = why_not_driven(*port, found, here);
    return {cause.code,
            fmt::format("{}, although {} is active: {}", seen, port->name(), cause.reason),
            cause.remedy, true};
  }
  const auto active = std::ranges::find_if(here.ports, &rdma_port::is_active);
  const std::string setting = active != here.ports.end() ? setting_against(*active, found) : "";
  if (setting.empty()) return {"ucx.no_rdma", seen, "to use UCX all the same, ask for it by name"};
  return {.code = "ucx.no_allowed_port",
          .reason = fmt::format("{}: {} leaves out {}", seen, setting, active->name()),
          .remedy = "unset it, or add the port and its transports"};
}

decline no_transport(const inventory& found, const surroundings& here) {
  std::string settings;
  if (found.transport_list) settings += " with UCX_TLS=" + *found.transport_list;
  if (found.device_list) settings += " with UCX_NET_DEVICES=" + *found.device_list;
  return {
      .code = "ucx.no_transport",
      .reason = fmt::format("UCX{} has nothing that reaches another {}, only {}", settings,
                            here.ranks.hosts > 1 ? "host" : "process", to_text(found.resources)),
      .remedy = "check UCX_TLS and UCX_NET_DEVICES against `ucx_info -d`"};
}

}  // namespace

bool is_tcp(const resource& used) { return used.transport == "tcp"; }

bool is_network(const resource& used, const std::vector<rdma_port>& ports) {
  return is_tcp(used) || port_of(used, ports) != nullptr;
}

bool is_rdma(const resource& used, const std::vector<rdma_port>& ports) {
  return port_of(used, ports) != nullptr;
}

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

std::vector<resource> lanes_in(std::string_view endpoint_info, lane_use wanted) {
  std::vector<resource> lanes;
  // "#  lane[0]:  2:sysv/memory.0 md[2] -> md[2]/sysv/sysdev[255] am am_bw#0"
  for (const auto& words : rows(endpoint_info, "lane[")) {
    const auto has_role = [&](std::string_view role) {
      return std::ranges::any_of(words, [&](const auto& word) { return word.starts_with(role); });
    };
    const bool has_data = std::ranges::any_of(std::array{"am", "rma", "rkey", "tag"}, has_role);
    if (wanted == lane_use::data && !has_data && (has_role("wireup") || has_role("keepalive"))) {
      continue;
    }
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

path path_over(std::vector<resource> wires, const std::vector<rdma_port>& ports) {
  if (wires.empty()) return {.component = "ucx"};
  // In one order, ranks that use the same wires have the same path.
  std::sort(wires.begin() + 1, wires.end(), [](const resource& left, const resource& right) {
    return std::tie(left.device, left.transport) < std::tie(right.device, right.transport);
  });
  std::vector<path::wire> all;
  std::vector<std::string> names;
  for (const resource& each : wires) {
    const device behind = device_of(each, ports);
    path::wire next{each.transport, behind.name, behind.link, behind.gigabits_per_second};
    if (std::ranges::count(all, next) == 0) all.push_back(std::move(next));
    if (!behind.name.empty() && std::ranges::count(names, behind.name) == 0) {
      names.push_back(behind.name);
    }
  }
  return {.component = "ucx",
          .transport = all.front().transport,
          .device = fmt::format("{}", fmt::join(names, ",")),
          .link = all.front().link,
          .gigabits_per_second = all.front().gigabits_per_second,
          .wires = all.size() > 1 ? all : std::vector<path::wire>{}};
}

std::optional<device> expected_port(const inventory& found, const surroundings& here) {
  const rdma_port* const driven = fastest_driven(found.resources, here);
  const rdma_port* const fastest = fastest_port(here, [](const rdma_port&) { return true; });
  if (found.transport_list || found.device_list || driven == nullptr ||
      driven->gigabits_per_second < fastest->gigabits_per_second) {
    return std::nullopt;
  }
  return device{driven->name(), driven->link, driven->gigabits_per_second};
}

// The text has no port's name, so that it is equal on all hosts and is printed once.
std::optional<finding> check_lanes(const std::vector<resource>& lanes, const device& expected,
                                   const device& peers, const std::vector<rdma_port>& ports) {
  const double speed = std::min(expected.gigabits_per_second, peers.gigabits_per_second);
  const bool is_as_fast = std::ranges::any_of(lanes, [&](const resource& lane) {
    const rdma_port* const port = port_of(lane, ports);
    return port != nullptr && port->gigabits_per_second >= speed;
  });
  if (is_as_fast || expected.link != peers.link) return std::nullopt;
  return finding{.code = std::string{port_passed_over},
                 .reason = fmt::format("UCX connects hosts without their fastest RDMA ports ({})",
                                       expected.link),
                 .remedy =
                     "check that those ports reach each other, and name them in "
                     "UCX_NET_DEVICES (`parley explain` lists them)"};
}

std::optional<std::string> narrowed_devices(const inventory& found, const surroundings& here) {
  const std::vector<resource> kept = allowed(found, here);
  if (kept == found.resources) return std::nullopt;
  std::vector<std::string> names;
  for (const resource& each : kept) {
    if (is_network(each, here.ports) && std::count(names.begin(), names.end(), each.device) == 0) {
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
  const bool remote = here.ranks.hosts > 1;
  if (const auto mistake = check_device_list(found, here); mistake && remote) {
    return decline{mistake->code, mistake->reason, mistake->remedy, has_active_port(here.ports)};
  }
  if (!named && !has(made.capabilities, capability::rdma)) return no_rdma(found, here);
  if (const auto& low = here.cannot_pin; low && has(made.capabilities, capability::rdma)) {
    return decline{low->code, low->reason, low->remedy, true};
  }

  if (here.ranks.size > 1 &&
      !has(made.capabilities, remote ? capability::reaches_network : capability::reaches_host)) {
    return no_transport(found, here);
  }
  const rdma_port* const wanted = fastest_wanted(found, here);
  const rdma_port* const driven = fastest_driven(found.resources, here);
  if (remote && wanted != nullptr &&
      (driven == nullptr || driven->gigabits_per_second < wanted->gigabits_per_second)) {
    made.findings.push_back(passed_over(*wanted, why_not_driven(*wanted, found, here)));
  }
  made.merit = merit_of(fastest_driven(allowed(found, here), here));
  if (!found.can_sleep) made.merit += "; that cannot wake a rank, so idle ranks poll";
  return made;
}

}  // namespace parley::detail::ucx
