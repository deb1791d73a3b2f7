// The front of transport/verbs: it chooses ports, and loads libibverbs only if one could serve.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <tuple>
#include <variant>

#include "base/spelling.hpp"
#include "config/module.hpp"
#include "platform/registration_cache.hpp"
#include "platform/topology.hpp"
#include "selection/election.hpp"
#include "transport/rails.hpp"
#include "transport/verbs/entry.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

const loadable_module verbs_module{
    {.name = "verbs", .library = "libibverbs", .package = "libibverbs-dev"}};

const parameter<bool> allow_ib{
    .name = "allow_ib",
    .default_value = false,
    .help = "Use InfiniBand ports too, which are otherwise left to UCX."};
const parameter<name_list> devices{
    .name = "devices",
    .default_value = {},
    .help = "RDMA devices to choose from, such as mlx5_0; empty allows all."};
const parameter<std::int64_t> port_number{.name = "port",
                                          .default_value = 0,
                                          .help = "Number of the port to use; 0 allows any.",
                                          .minimum = 0,
                                          .maximum = 255};
const parameter<std::int64_t> most_ports{
    .name = "rails",
    .default_value = 2,
    .help = "Over how many equally fast ports a rank spreads its traffic.",
    .minimum = 1,
    .maximum = 2};
const parameter<std::string> partition_key{
    .name = "partition_key",
    .default_value = "",
    .help = "InfiniBand's partition, in hexadecimal, such as 0x8012; empty for the port's first."};
const parameter<std::int64_t> service_level{
    .name = "service_level",
    .default_value = 0,
    .help = "The service level of all packets, which chooses InfiniBand's virtual lane.",
    .minimum = 0,
    .maximum = 15};
const parameter<std::int64_t> traffic_class{
    .name = "traffic_class",
    .default_value = 0,
    .help = "The traffic class of all packets on RoCE: four times their DSCP, plus the ECN bits.",
    .minimum = 0,
    .maximum = 255};
const parameter<bool> relaxed_ordering{
    .name = "relaxed_ordering",
    .default_value = true,
    .help = "Let PCIe reorder the writes of one message into memory. Windows never do."};
const parameter<byte_count> cache_limit = declare_cache_limit();
const parameter<std::int64_t> gid_index{
    .name = "gid_index",
    .default_value = -1,
    .help = "Entry of the port's GID table to use; -1 prefers RoCE v2 with an IPv4 address.",
    .minimum = -1,
    .maximum = 255};
const parameter<byte_count> packet_limit{
    .name = "packet_limit",
    .default_value = {8192},
    .help = "Size of each pinned buffer, and so of the largest eager message.",
    .minimum = byte_count{4096},
    .maximum = byte_count{1U << 20U}};
const parameter<std::int64_t> receive_buffers{
    .name = "receive_buffers",
    .default_value = 256,
    .help = "Receive buffers that are pinned at the start. More follow as peers need them.",
    .minimum = 4,
    .maximum = 16384};
const parameter<std::int64_t> credits{
    .name = "credits",
    .default_value = 64,
    .help = "Most packets that one busy peer may have on their way to this rank.",
    .minimum = 2,
    .maximum = 4096};
const parameter<byte_count> rdma_threshold{
    .name = "rdma_threshold",
    .default_value = {64U << 10U},
    .help = "Smallest message that is pinned and moved by RDMA, rather than copied in packets."};
const parameter<duration> connect_timeout{
    .name = "connect_timeout",
    .default_value = 60s,
    .help =
        "How long a peer may take to answer the first message to it. By default, a port that has "
        "heard from nobody waits only about 4 s.",
    .minimum = 100ms};

// A second port's buffers must leave room for transfers.
constexpr std::size_t pinned_for_two_ports = std::size_t{32} << 20U;

/// Zero for the port's first. The top bit only says whether the port is a full member.
std::uint16_t partition_in(const settings& config) {
  const std::string& text = config[partition_key];
  char* end = nullptr;
  const unsigned long key = std::strtoul(text.c_str(), &end, 16);
  if (text.empty() || (*end == '\0' && key <= UINT16_MAX && (key & verbs::partition_mask) != 0)) {
    return key & verbs::partition_mask;
  }
  throw failure({.code = "verbs.no_partition",
                 .reason = quoted_briefly(text) + " is no partition key",
                 .remedy = "write transport.verbs.partition_key in hexadecimal, as 0x8012"});
}

verbs::tuning tuning_of(const settings& config) {
  return {.gid_index = static_cast<int>(config[gid_index]),
          .partition_key = partition_in(config),
          .service_level = static_cast<std::uint8_t>(config[service_level]),
          .traffic_class = static_cast<std::uint8_t>(config[traffic_class]),
          .relaxes_ordering = config[relaxed_ordering],
          .cache_limit = config[cache_limit].bytes,
          .packet_limit = config[packet_limit].bytes,
          .receive_buffers = static_cast<std::uint32_t>(config[receive_buffers]),
          .credits = static_cast<std::uint32_t>(config[credits]),
          .rdma_threshold = config[rdma_threshold].bytes,
          .connect_timeout = config[connect_timeout],
          .has_default_timeout = config[connect_timeout] == connect_timeout.default_value};
}

decline because(const finding& cause, bool strands_rdma) {
  return {cause.code, cause.reason, cause.remedy, strands_rdma};
}

/// Throws `failure` if the module does not load.
std::variant<verbs::port_abilities, decline> examine(const rdma_port& port,
                                                     const settings& config) {
  if (!port.is_infiniband() && port.link != "RoCE") {
    return decline{.code = "verbs.link_type",
                   .reason = fmt::format("{} is neither InfiniBand nor RoCE", port.name()),
                   .remedy = "use transport=tcp on its network interface"};
  }
  if (!port.obstacles.empty()) return because(port.obstacles.front(), port.is_active());
  if (port.is_infiniband() && !config[allow_ib]) {
    return decline{.code = "verbs.left_to_ucx",
                   .reason = fmt::format("the InfiniBand port {} is left to UCX", port.name()),
                   .remedy = "set transport.verbs.allow_ib=true, or let the job use messaging/ucx",
                   .strands_rdma = true};
  }
  const auto& entry = verbs_module.entry<verbs::entry>(config);
  try {
    return entry.try_port(port, tuning_of(config));
  } catch (const failure& failed) {
    return because(failed.cause, true);
  }
}

bool is_allowed(const rdma_port& port, const settings& config) {
  return config[devices].allows(port.device) &&
         (config[port_number] == 0 || config[port_number] == port.number);
}

std::vector<rdma_port> allowed_ports(const settings& config) {
  std::vector<rdma_port> ports = list_rdma_ports();
  std::erase_if(ports, [&](const rdma_port& port) { return !is_allowed(port, config); });
  return ports;
}

decline no_allowed_port(const settings& config) {
  std::vector<std::string> given;
  if (!config[devices].names.empty()) {
    given.push_back(as_setting("transport.verbs.devices", config[devices]));
  }
  if (config[port_number] != 0) {
    given.push_back(fmt::format("transport.verbs.port={}", config[port_number]));
  }
  const std::vector<rdma_port> ports = list_rdma_ports();
  if (ports.empty()) {
    return {
        .code = "verbs.no_device",
        .reason = "no RDMA device found" + (given.empty() ? "" : " for " + joined(given, " with ")),
        .remedy = "load the device's driver (see `rdma link`), or allow shm and tcp too"};
  }
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const rdma_port& port : ports) names.push_back(port.name());
  // To exclude every port is a choice, but to ask for one that does not exist is a mistake.
  return {.code = "verbs.no_allowed_port",
          .reason = fmt::format("{} allows none of the RDMA ports {}", joined(given, " with "),
                                joined(names, ", ")),
          .remedy =
              "give a device's name to transport.verbs.devices, and the number after the "
              "colon to transport.verbs.port",
          .strands_rdma = !config[devices].excludes && has_active_port(ports)};
}

struct port_choice {
  std::vector<rdma_port> ports;  ///< The nearest first.
  std::size_t equals = 0;        ///< Ports that would have been as fast.
  verbs::port_abilities abilities = {};
  std::vector<finding> findings;  ///< Why a faster one is not taken.
};

// Ports of two InfiniBand subnets do not reach each other, so all ranks keep to the first subnets
// and take one port in each.
std::vector<rdma_port> nearest_of(std::vector<rdma_port> equal, const settings& config,
                                  const job& ranks) {
  const std::size_t wanted = check_locked_memory(pinned_for_two_ports) ? 1 : config[most_ports];
  std::vector<std::string> subnets;
  std::vector<std::string> cpu_lists;
  for (const rdma_port& each : equal) {
    if (subnets.size() < wanted && std::ranges::count(subnets, each.subnet) == 0) {
      subnets.push_back(each.subnet);
    }
    cpu_lists.push_back(each.local_cpus);
  }
  std::vector<rdma_port> chosen;
  for (const std::size_t index : nearest_first(config, ranks, cpu_lists)) {
    rdma_port& next = equal[index];
    const bool is_served =
        subnets.size() > 1 && !chosen.empty() && chosen.front().subnet == next.subnet;
    if (chosen.size() < wanted && !is_served && std::ranges::count(subnets, next.subnet) != 0) {
      chosen.push_back(std::move(next));
    }
  }
  return chosen;
}

/// The nearest of the fastest ports that work, or else what is wrong with the most promising one.
std::variant<port_choice, decline> choose_ports(const settings& config, const job& ranks) {
  std::vector<rdma_port> ports = allowed_ports(config);
  std::ranges::stable_sort(ports, std::greater{}, &rdma_port::gigabits_per_second);
  std::optional<decline> refusal;
  port_choice made;
  double speed_passed_over = 0;
  for (const rdma_port& port : ports) {
    if (!made.ports.empty() &&
        (port.link != made.ports.front().link ||
         port.gigabits_per_second < made.ports.front().gigabits_per_second)) {
      continue;
    }
    const auto found = examine(port, config);
    const decline* const fault = std::get_if<decline>(&found);
    if (fault == nullptr) {
      if (speed_passed_over <= port.gigabits_per_second) made.findings.clear();
      made.abilities = std::get<verbs::port_abilities>(found);
      made.ports.push_back(port);
      continue;
    }
    if (!refusal || (fault->strands_rdma && !refusal->strands_rdma)) refusal = *fault;
    if (port.is_active() && made.findings.empty() && made.ports.empty()) {
      made.findings.push_back(passed_over(port, {fault->code, fault->reason, fault->remedy}));
      speed_passed_over = port.gigabits_per_second;
    }
  }
  if (made.ports.empty()) return refusal ? *refusal : no_allowed_port(config);
  made.equals = made.ports.size();
  made.ports = nearest_of(std::move(made.ports), config, ranks);
  return made;
}

bool is_needed(const probe_context& context) {
  const bool shm_serves_all =
      context.ranks.hosts == 1 && context.config.components("transport").allows("shm");
  return context.named || (context.ranks.size > 1 && !shm_serves_all);
}

std::string merit_of(const port_choice& chosen, const verbs::tuning& tuned) {
  std::string text = "RDMA on " + chosen.ports.front().name();
  if (chosen.equals > 1) text += fmt::format(" (the nearest of {} equal ports)", chosen.equals);
  if (chosen.ports.size() > 1) text += ", striped with " + chosen.ports.back().name();
  if (tuned.partition_key != 0) text += fmt::format(", in partition {:#x}", tuned.partition_key);
  text += tuned.cache_limit == 0                    ? "; no registration is cached"
          : chosen.abilities.caches_ordinary_memory ? "; registrations are cached"
                                                    : "; only allocated memory stays registered";
  return chosen.abilities.shares_receives ? text : text + "; each peer has its own receive queue";
}

offer offer_of(const port_choice& chosen, const settings& config) {
  const capability reach = capability::reaches_host | capability::reaches_network;
  offer made{.priority = 50,
             .capabilities =
                 reach | capability::rdma |
                 (chosen.ports.front().is_infiniband() ? capability::infiniband : capability::none),
             .merit = merit_of(chosen, tuning_of(config)),
             .findings = chosen.findings};
  for (const rdma_port& each : chosen.ports) {
    made.devices.push_back({each.name(), each.link, each.gigabits_per_second});
  }
  return made;
}

answer probe(const probe_context& context) try {
  if (!is_needed(context) && !context.thorough) {
    return decline{.code = "verbs.not_needed", .reason = "shared memory serves every pair"};
  }
  verbs_module.check_installed(context.config);
  // A missing library is worth knowing of even where there is no device.
  if (context.thorough) std::ignore = verbs_module.load(context.config);

  const auto choice = choose_ports(context.config, context.ranks);
  if (const auto* chosen = std::get_if<port_choice>(&choice))
    return offer_of(*chosen, context.config);
  return std::get<decline>(choice);
} catch (const failure& no_module) {
  return because(no_module.cause, has_active_port(allowed_ports(context.config)));
}

std::unique_ptr<transport> activate(const activation& given) {
  const auto choice = choose_ports(given.config, given.ranks);
  if (const auto* refusal = std::get_if<decline>(&choice)) {
    throw failure({refusal->code, refusal->reason, refusal->remedy});
  }
  const std::vector<rdma_port>& ports = std::get<port_choice>(choice).ports;
  std::vector<rail_plan> plans;
  for (const rdma_port& port : ports) {
    // Ports pair by the order of their names, in which they are cabled if the networks are apart.
    const auto place = std::ranges::count_if(ports, [&](const rdma_port& other) {
      return other.subnet == port.subnet && other.name() < port.name();
    });
    plans.push_back(
        {.network = fmt::format("{} {}", port.subnet, place),
         .reaches_own_host = true,
         .make = [&port, &ports, is_second = !plans.empty()](const activation& own) {
           verbs::tuning tuned = tuning_of(own.config);
           tuned.has_other_port = ports.size() > 1;
           tuned.key_shift = is_second ? 32 : 0;
           return verbs_module.entry<verbs::entry>(own.config).activate(port, tuned, own);
         }});
  }
  return join_rails(given, plans);
}

}  // namespace

extern const component<transport> transport_verbs{
    .name = "verbs",
    .parameters = {&allow_ib, &devices, &port_number, &most_ports, &partition_key, &service_level,
                   &traffic_class, &relaxed_ordering, &cache_limit, &gid_index, &packet_limit,
                   &receive_buffers, &credits, &rdma_threshold, &connect_timeout},
    .probe = probe,
    .activate = activate};

}  // namespace parley::detail
