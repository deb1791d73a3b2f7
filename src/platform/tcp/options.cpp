#include "platform/tcp/options.hpp"

#include <net/if.h>

#include "base/spelling.hpp"
#include "config/parameter_text.hpp"
#include "config/runtime_parameters.hpp"

namespace parley::detail::tcp {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t last_port = 65535;

const parameter<name_list> interfaces{
    .name = "interfaces",
    .default_value = {},
    .help =
        "Interfaces or subnets to use between hosts, best first, or `^` and those to avoid; "
        "empty allows all. Within a host, traffic always takes loopback."};

const parameter<std::int64_t> rails{
    .name = "rails",
    .default_value = 2,
    .help = "Over how many equally fast interfaces the traffic with another host is spread.",
    .minimum = 1,
    .maximum = 8};

const parameter<std::int64_t> first_port{
    .name = "first_port",
    .default_value = 0,
    .help = "The lowest port to listen on; with 0 the kernel chooses.",
    .minimum = 0,
    .maximum = last_port};

const parameter<std::int64_t> port_count{
    .name = "port_count",
    .default_value = last_port,
    .help =
        "How many ports from `first_port` on may be used. "
        "A host needs two for each rank, and four to use several interfaces at once.",
    .minimum = 1,
    .maximum = last_port};

const parameter<duration> connect_timeout{
    .name = "connect_timeout",
    .default_value = 10s,
    .help = "How long to try each address of a peer, in turns, before it counts as lost.",
    .minimum = 1ms,
    .maximum = 24h};

const parameter<duration> handshake_timeout{
    .name = "handshake_timeout",
    .default_value = 10min,
    .help = "How long the other end of a new connection may stay silent before it is tried anew.",
    .minimum = 1ms,
    .maximum = 8760h};

std::string names_of(const std::vector<local_address>& addresses) {
  std::vector<std::string> names;
  names.reserve(addresses.size());
  for (const local_address& own : addresses) {
    names.push_back(fmt::format("{} {}", own.interface.name, own.address.to_string()));
  }
  return names.empty() ? "none" : joined(names);
}

/// What is wrong with a word of the list that has given no address.
std::string_view fault_of(const std::string& word, const std::vector<local_address>& all) {
  if (!allowed_addresses(all, {.names = {word}}).empty())
    return "is loopback, which reaches no other host";
  if (::if_nametoindex(word.c_str()) != 0) return "is down or has no address";
  const bool is_address = word.find_first_of("/:") != std::string::npos ||
                          word.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? "matches no address" : "does not exist";
}

std::string why_none(const name_list& wanted, const std::vector<local_address>& all) {
  std::string text = "no allowed network interface is up";
  if (!wanted.names.empty())
    text += fmt::format(": transport.tcp.interfaces is '{}'", to_text(wanted));
  if (!wanted.excludes) {
    for (const std::string& word : wanted.names)
      text += fmt::format(", and {} {}", word, fault_of(word, all));
  }
  return fmt::format("{} (those that are up: {})", text, names_of(all));
}

}  // namespace

std::vector<any_parameter> all_parameters() {
  return {&interfaces, &rails, &first_port, &port_count, &connect_timeout, &handshake_timeout};
}

connection_manager::options options_from(const settings& config) {
  const std::int64_t first = config[first_port];
  const std::int64_t last = first == 0 ? 0 : std::min(first + config[port_count] - 1, last_port);
  return {.connect = config[connect_timeout],
          .handshake = config[handshake_timeout],
          .partition = config[runtime_parameters::partition_timeout],
          .first_port = static_cast<int>(first),
          .last_port = static_cast<int>(last)};
}

std::vector<local_address> allowed_by(const settings& config, std::vector<local_address> all) {
  return allowed_addresses(std::move(all), config[interfaces]);
}

std::vector<local_address> outward_addresses(const job& ranks, const settings& config,
                                             const std::vector<local_address>& all) {
  const name_list& wanted = config[interfaces];
  std::vector<local_address> chosen = allowed_by(config, all);
  if (ranks.hosts > 1) {
    std::erase_if(chosen, [](const local_address& own) { return own.address.is_loopback(); });
  }
  // One host needs none of them, but a list that matches nothing is a mistake there too.
  if (chosen.empty() && (ranks.hosts > 1 || (!wanted.names.empty() && !wanted.excludes))) {
    throw failure({"tcp.no_interface", why_none(wanted, all),
                   "Bring one up that joins the hosts, or change transport.tcp.interfaces."});
  }
  if (ranks.hosts == 1) chosen.clear();
  return chosen;
}

std::vector<local_address> separate_networks(const job& ranks, const settings& config,
                                             const std::vector<local_address>& all) {
  // A further listener must not take the port that another rank needs for its first.
  const int host = ranks.host_of.at(static_cast<std::size_t>(ranks.rank));
  const connection_manager::options ports = options_from(config);
  if (ports.first_port != 0 &&
      ports.last_port - ports.first_port + 1 < 4 * std::ranges::count(ranks.host_of, host)) {
    return {};
  }
  std::vector<local_address> found;
  for (const local_address& own : outward_addresses(ranks, config, all)) {
    const auto is_same = [&](const local_address& each) {
      return each.interface == own.interface || subnet_of(each) == subnet_of(own);
    };
    if (std::ranges::count(ranks.ambiguous_interfaces, own.interface.name) == 0 &&
        std::ranges::none_of(found, is_same)) {
      found.push_back(own);
    }
  }
  return found;
}

std::vector<local_address> further_rails(const job& ranks, const settings& config,
                                         const std::vector<local_address>& all) {
  const std::vector<local_address> networks = separate_networks(ranks, config, all);
  std::vector<local_address> found;
  for (const local_address& each : networks) {
    if (&each != networks.data() && std::ssize(found) + 1 < config[rails] &&
        each.interface.gigabits_per_second == networks.front().interface.gigabits_per_second) {
      found.push_back(each);
    }
  }
  return found;
}

}  // namespace parley::detail::tcp
