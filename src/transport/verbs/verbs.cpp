// The front of transport/verbs: it chooses a port, and loads libibverbs only if one could serve.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <tuple>
#include <variant>

#include "config/module.hpp"
#include "selection/election.hpp"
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
    .help = "Buffers in the receive queue that all peers share.",
    .minimum = 4,
    .maximum = 16384};
const parameter<std::int64_t> credits{
    .name = "credits",
    .default_value = 64,
    .help = "Packets that one peer may have on their way to this rank.",
    .minimum = 2,
    .maximum = 4096};
const parameter<byte_count> rdma_threshold{
    .name = "rdma_threshold",
    .default_value = {64U << 10U},
    .help = "Smallest message that is pinned and moved by RDMA, rather than copied in packets."};
const parameter<duration> connect_timeout{
    .name = "connect_timeout",
    .default_value = 60s,
    .help = "How long a peer may take to answer the first message to it.",
    .minimum = 100ms};

verbs::tuning tuning_of(const settings& config) {
  return {.gid_index = static_cast<int>(config[gid_index]),
          .packet_limit = config[packet_limit].bytes,
          .receive_buffers = static_cast<std::uint32_t>(config[receive_buffers]),
          .credits = static_cast<std::uint32_t>(config[credits]),
          .rdma_threshold = config[rdma_threshold].bytes,
          .connect_timeout = config[connect_timeout]};
}

decline because(const finding& cause, bool strands_rdma) {
  return {cause.code, cause.reason, cause.remedy, strands_rdma};
}

/// Why `port` cannot serve, if it cannot. Throws `failure` if the module does not load.
std::optional<decline> examine(const rdma_port& port, const settings& config) {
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
    entry.try_port(port, tuning_of(config));
    return std::nullopt;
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
  rdma_port port;
  std::vector<finding> findings;  ///< Why a faster one is not taken.
};

/// The fastest port that works, or else what is wrong with the most promising one.
std::variant<port_choice, decline> choose_port(const settings& config) {
  std::vector<rdma_port> ports = allowed_ports(config);
  std::stable_sort(ports.begin(), ports.end(), [](const rdma_port& left, const rdma_port& right) {
    return left.gigabits_per_second > right.gigabits_per_second;
  });
  std::optional<decline> refusal;
  std::vector<finding> findings;
  double speed_passed_over = 0;
  for (const rdma_port& port : ports) {
    const std::optional<decline> fault = examine(port, config);
    if (!fault) {
      if (speed_passed_over <= port.gigabits_per_second) findings.clear();
      return port_choice{port, std::move(findings)};
    }
    if (!refusal || (fault->strands_rdma && !refusal->strands_rdma)) refusal = fault;
    if (port.is_active() && findings.empty()) {
      findings.push_back(passed_over(port, {fault->code, fault->reason, fault->remedy}));
      speed_passed_over = port.gigabits_per_second;
    }
  }
  return refusal ? *refusal : no_allowed_port(config);
}

bool is_needed(const probe_context& context) {
  const bool shm_serves_all =
      context.ranks.hosts == 1 && context.config.components("transport").allows("shm");
  return context.named || (context.ranks.size > 1 && !shm_serves_all);
}

offer offer_of(const port_choice& chosen) {
  const rdma_port& port = chosen.port;
  const capability reach = capability::reaches_host | capability::reaches_network;
  return {.priority = 50,
          .capabilities = reach | capability::rdma |
                          (port.is_infiniband() ? capability::infiniband : capability::none),
          .merit = fmt::format("RDMA on {}", port.name()),
          .devices = {{port.name(), port.link, port.gigabits_per_second}},
          .findings = chosen.findings};
}

answer probe(const probe_context& context) try {
  if (!is_needed(context) && !context.thorough) {
    return decline{.code = "verbs.not_needed", .reason = "shared memory serves every pair"};
  }
  verbs_module.check_installed(context.config);
  // A missing library is worth knowing of even where there is no device.
  if (context.thorough) std::ignore = verbs_module.load(context.config);

  const auto choice = choose_port(context.config);
  if (const auto* chosen = std::get_if<port_choice>(&choice)) return offer_of(*chosen);
  return std::get<decline>(choice);
} catch (const failure& no_module) {
  return because(no_module.cause, has_active_port(allowed_ports(context.config)));
}

std::unique_ptr<transport> activate(const activation& given) {
  const auto choice = choose_port(given.config);
  if (const auto* refusal = std::get_if<decline>(&choice)) {
    throw failure({refusal->code, refusal->reason, refusal->remedy});
  }
  return verbs_module.entry<verbs::entry>(given.config)
      .activate(std::get<port_choice>(choice).port, tuning_of(given.config), given);
}

}  // namespace

extern const component<transport> transport_verbs{
    .name = "verbs",
    .parameters = {&allow_ib, &devices, &port_number, &gid_index, &packet_limit, &receive_buffers,
                   &credits, &rdma_threshold, &connect_timeout},
    .probe = probe,
    .activate = activate};

}  // namespace parley::detail
