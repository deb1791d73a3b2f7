#include "platform/libfabric/front.hpp"

#include <algorithm>
#include <array>

#include "base/environment.hpp"
#include "base/signals_kept.hpp"
#include "base/spelling.hpp"
#include "config/module.hpp"
#include "config/parameter_text.hpp"
#include "platform/rdma_ports.hpp"
#include "platform/registration_cache.hpp"
#include "platform/topology.hpp"

namespace parley::detail::libfabric {
namespace {

const loadable_module library{
    {.name = "libfabric", .library = "libfabric", .package = "libfabric-dev"}};

const parameter<name_list> providers{
    .name = "providers",
    .default_value = {},
    .help = "Providers to choose from, such as cxi or tcp; empty for that of the host's adapter."};
const parameter<name_list> devices{
    .name = "devices",
    .default_value = {},
    .help = "Devices or interfaces to choose from, such as cxi0 or eth0; empty allows all."};
const parameter<bool> sleeps{.name = "sleep",
                             .default_value = true,
                             .help =
                                 "Sleep until the provider wakes an idle rank. Otherwise it polls, "
                                 "and a busy one is faster."};
const parameter<byte_count> rdma_threshold{
    .name = "rdma_threshold",
    .default_value = {64U << 10U},
    .help = "Smallest message that is registered and moved by RMA, rather than copied in packets."};
const parameter<byte_count> cache_limit = declare_cache_limit();
const parameter<duration> connect_timeout{
    .name = "connect_timeout",
    .default_value = std::chrono::seconds{30},
    .help = "How long nothing may get through to a peer before it is asked whether it runs.",
    .minimum = std::chrono::milliseconds{100}};

/// As it is loaded and as it starts, it brings libraries that take six signals.
template <class Call>
auto with_module(const settings& config, Call call) {
  const signals_kept programs;
  return call(library.entry<entry>(config));
}

bool lists(const name_list& list, const std::string& one, const std::string& other) {
  return std::ranges::any_of(list.names, [&](const std::string& word) {
    return lower_case(word) == lower_case(one) || lower_case(word) == lower_case(other);
  });
}

/// EFA's domains are named as `rdmap0s6-rdm`.
std::string device_of(const domain& given) {
  return given.core() == "efa" ? given.name.substr(0, given.name.rfind('-')) : given.name;
}

bool is_allowed(const domain& given, const settings& config, const job& ranks) {
  const name_list& some = config[providers];
  const bool is_listed = lists(some, given.provider, given.core());
  if (!some.names.empty() && is_listed == some.excludes) return false;
  // These reach one host only, or are far slower than `transport/tcp`.
  const bool is_poor =
      given.core() == "shm" || given.core() == "sockets" || given.provider.ends_with("ofi_rxd");
  if (is_poor && !is_listed) return false;
  if (!config[devices].names.empty()) {
    const bool is_named = lists(config[devices], given.name, device_of(given));
    if (is_named || !config[devices].excludes) return is_named != config[devices].excludes;
  }
  const bool is_sockets = given.core() == "tcp" || given.core() == "net" || given.core() == "udp" ||
                          given.core() == "sockets";
  return !is_sockets || ((given.name == "lo") == (ranks.hosts == 1) &&
                         std::ranges::count(ranks.ambiguous_interfaces, given.name) == 0);
}

struct candidate {
  choice made;
  std::string local_cpus = {};
  bool is_on_fabric = false;
};

candidate describe(const domain& given, const std::vector<fabric_device>& fabric,
                   const std::vector<rdma_port>& ports) {
  // Some providers choose the device themselves, and have no name for it.
  const fabric_device* found = nullptr;
  for (const fabric_device& each : fabric) {
    if (each.provider == given.core() && (found == nullptr || each.name == device_of(given)))
      found = &each;
  }
  if (found != nullptr) {
    return {{given, {found->name, found->link, found->gigabits_per_second}, true},
            found->local_cpus,
            true};
  }
  for (const rdma_port& port : ports) {
    if (port.device != given.name || !port.is_active()) continue;
    return {{given, {port.name(), port.link, port.gigabits_per_second}, true}, port.local_cpus};
  }
  return {{given, {given.name, given.name == "lo" ? "loopback" : "Ethernet"}}};
}

/// The nearest of the fastest.
choice best_of(std::vector<candidate> found, const settings& config, const job& ranks) {
  std::ranges::stable_sort(found, std::greater{}, [](const candidate& each) {
    return std::tuple{each.is_on_fabric, each.made.is_rdma, each.made.behind.gigabits_per_second,
                      !each.made.taken.is_ipv6};
  });

  const choice& best = found.front().made;
  std::vector<choice> equal;
  std::vector<std::string> cpu_lists;
  for (const auto& [made, local_cpus, is_on_fabric] : found) {
    const auto has_its_device = [&behind = made.behind](const choice& each) {
      return each.behind == behind;
    };
    if (best.is_rdma && made.taken.provider == best.taken.provider &&
        made.behind.gigabits_per_second == best.behind.gigabits_per_second &&
        std::ranges::none_of(equal, has_its_device)) {
      equal.push_back(made);
      cpu_lists.push_back(local_cpus);
    }
  }
  if (equal.empty()) return best;
  choice nearest = equal[nearest_first(config, ranks, cpu_lists).front()];
  nearest.equals = equal.size();
  return nearest;
}

decline no_provider(const std::vector<domain>& all, const std::vector<fabric_device>& fabric,
                    const settings& config) {
  std::vector<std::string> offered;
  for (const domain& each : all) {
    const std::string text = each.provider + " on " + each.name;
    if (std::ranges::count(offered, text) == 0) offered.push_back(text);
  }
  std::vector<std::string> wanted;
  if (!config[providers].names.empty()) wanted.push_back("providers=" + to_text(config[providers]));
  if (!config[devices].names.empty()) wanted.push_back("devices=" + to_text(config[devices]));
  if (wanted.empty()) {
    wanted.push_back(fabric.empty()
                         ? "this job"
                         : fabric.front().name + ", which needs " + fabric.front().provider);
  }
  return {.code = "libfabric.no_provider",
          .reason = fmt::format("libfabric has no provider for {}{}", joined(wanted, " with "),
                                offered.empty() ? "" : "; it has " + joined(offered)),
          .remedy = "see `fi_info -t FI_EP_RDM`; LD_LIBRARY_PATH can name the vendor's libfabric",
          .strands_rdma = !fabric.empty()};
}

}  // namespace

std::vector<any_parameter> all_parameters() {
  return {&providers, &devices, &sleeps, &rdma_threshold, &cache_limit, &connect_timeout};
}

// It reads these variables as it starts.
void prepare(const settings& config, const job& ranks, const reporter& log, bool is_named) {
  if (!is_named && (ranks.hosts == 1 || list_fabric_devices().empty())) return;
  environment_defaults fitting;
  fitting.add("FI_MR_CACHE_MAX_COUNT", "0");  // its cache can go stale; see `memory_watch`
  // `ofi_rxm` sizes a queue by this, which at the default of 1024 peers is more than some devices
  // have. Processes of other jobs may join this one's.
  if (is_named)
    fitting.add("FI_UNIVERSE_SIZE", std::to_string(std::clamp(ranks.size, 32, 1024)).c_str());
  choose(config, ranks, log, is_named);
}

std::variant<choice, decline> choose(const settings& config, const job& ranks, const reporter& log,
                                     bool is_named) try {
  if (!is_named && ranks.hosts == 1) {
    return decline{.code = "libfabric.not_needed", .reason = "it is not needed on one host"};
  }
  const std::vector<fabric_device> fabric = list_fabric_devices();
  if (!is_named && fabric.empty()) {
    return decline{.code = "libfabric.no_device",
                   .reason = "this host has no Slingshot, EFA, Omni-Path or Intel E810 adapter",
                   .remedy = "to use libfabric all the same, ask for it by name"};
  }

  // To ask all providers takes a tenth of a second.
  const name_list& some = config[providers];
  const bool has_one = some.names.size() == 1 && !some.excludes;
  const std::string asked = has_one    ? lower_case(some.names.front())
                            : is_named ? ""
                                       : fabric.front().provider;
  const std::vector<domain> all =
      with_module(config, [&](const entry& module) { return module.survey(asked, log); });
  const std::vector<rdma_port> ports = list_rdma_ports();
  std::vector<candidate> found;
  for (const domain& each : all) {
    candidate next = describe(each, fabric, ports);
    if (is_allowed(each, config, ranks) && (is_named || next.is_on_fabric))
      found.push_back(std::move(next));
  }
  if (found.empty()) {
    const auto survey_all = [&](const entry& module) { return module.survey("", log); };
    return no_provider(all.empty() && is_named ? with_module(config, survey_all) : all, fabric,
                       config);
  }
  choice best = best_of(std::move(found), config, ranks);
  // The descriptor of `net` is always ready, and those of the others are not to be relied on.
  best.may_sleep = config[sleeps] && std::ranges::count(std::array{"opx", "psm2", "shm", "net"},
                                                        best.taken.core()) == 0;
  return best;
} catch (const failure& failed) {
  return decline{failed.cause.code, failed.cause.reason, failed.cause.remedy,
                 !list_fabric_devices().empty()};
}

bool would_sleep(const choice& made, const settings& config, const reporter& log) {
  return made.may_sleep && with_module(config, [&](const entry& module) {
           return module.gives_descriptor(made.taken, log);
         });
}

std::unique_ptr<transport> activate(const activation& given) {
  const name_list& listed = given.config.components(transport::framework);
  const auto chosen = choose(given.config, given.ranks, given.log,
                             !listed.excludes && lists(listed, "libfabric", "ofi"));
  if (const auto* refusal = std::get_if<decline>(&chosen)) {
    throw failure({refusal->code, refusal->reason, refusal->remedy});
  }
  const tuning tuned{given.config[rdma_threshold].bytes, given.config[cache_limit].bytes,
                     given.config[connect_timeout]};
  return with_module(given.config, [&](const entry& module) {
    return module.activate(std::get<choice>(chosen), tuned, given);
  });
}

}  // namespace parley::detail::libfabric
