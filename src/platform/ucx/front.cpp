#include "platform/ucx/front.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "config/module.hpp"
#include "config/runtime_parameters.hpp"
#include "platform/libfabric/front.hpp"

namespace parley::detail::ucx {
namespace {

const loadable_module library{{.name = "ucx", .library = "UCX", .package = "libucx-dev"}};

bool may_give_way(const probe_context& context) {
  return !context.named && context.config.components(transport::framework).allows("libfabric") &&
         context.config.components("messaging").allows("native");
}

/// Why UCX is not worth loading for a user who did not name it, if so.
std::optional<decline> reason_against(const probe_context& context, const surroundings& here) {
  if (auto found = rule_out(here)) return found;
  if (!may_give_way(context)) return std::nullopt;
  const auto other = libfabric::choose(context.config, context.ranks, context.log, false);
  const auto* const serving = std::get_if<libfabric::choice>(&other);
  if (serving == nullptr) return std::nullopt;
  return decline{.code = "ucx.left_to_libfabric",
                 .reason = fmt::format("{} is left to transport/libfabric", serving->behind.name),
                 .remedy = "to use UCX all the same, ask for it by name"};
}

/// Whether UCX could win, or the user wants to know about it anyway.
bool is_worth_loading(const probe_context& context, const surroundings& here) {
  return context.named || context.thorough || !reason_against(context, here);
}

/// UCX's constructors read these variables, and nothing reads them later.
void load_quietly(const probe_context& context, const surroundings& here) {
  environment_defaults quiet;
  quiet.add("UCX_HANDLE_ERRORS", "none");  // or it takes four signals and the alternate stack
  quiet.add("UCX_DEBUG_SIGNO", "0");       // or it takes SIGHUP
  quiet.add("UCX_LOG_FILE", "stderr");     // for the lines before the module can catch them
  // It patches `mmap` for the sake of its registration cache, which only RDMA needs. But without
  // that cache UCX 1.18 crashes when it gives up a rendezvous with a lost peer.
  const bool watches_peers = context.ranks.keeps_going || context.ranks.hosts > 1;
  if (here.ports.empty() && !watches_peers) quiet.add("UCX_MEM_EVENTS", "no");
  if (context.log.shows(verbosity::debugging)) quiet.add("UCX_LOG_LEVEL", "info");
  static_cast<void>(library.load(context.config));
}

answer examine(const probe_context& context) {
  const surroundings here = look_around(context.config, context.ranks);
  std::optional<decline> ruled_out = context.named ? std::nullopt : reason_against(context, here);
  if (ruled_out && !context.thorough) return *ruled_out;

  const inventory found = library.entry<entry>(context.config).inspect(context.log, here);
  if (!ruled_out) return assess(found, here, context.named);
  ruled_out->reason += fmt::format(" (UCX has {})", to_text(found.resources));
  return *ruled_out;
}

}  // namespace

surroundings look_around(const settings& config, const job& ranks) {
  surroundings here{.ranks = ranks,
                    .ports = list_rdma_ports(),
                    .cannot_pin = check_locked_memory(pinned_by_worker)};
  const std::string& required = config[runtime_parameters::require];
  if (required == "rdma") here.required = capability::rdma;
  if (required == "infiniband") here.required = capability::infiniband;
  return here;
}

void prepare(const probe_context& context) {
  if (may_give_way(context)) libfabric::prepare(context.config, context.ranks, context.log, false);
  const surroundings here = look_around(context.config, context.ranks);
  try {
    if (is_worth_loading(context, here)) load_quietly(context, here);
  } catch (const failure&) {
    // The probe meets the same failure, and declines with it.
  }
}

answer probe(const probe_context& context) {
  try {
    return examine(context);
  } catch (const failure& failed) {
    return decline{failed.cause.code, failed.cause.reason, failed.cause.remedy,
                   has_active_port(list_rdma_ports())};
  }
}

void report_window_fall_back(const settings& config, const reporter& log, const finding& cause) {
  // With a list of the user's, it is an error or a choice; without UCX the job has its warning.
  if (!config.components("window").names.empty() || !config.components("messaging").allows("ucx")) {
    return;
  }
  for (const setting& each : config.all()) {
    if (each.name == "transport.verbs.allow_ib" && each.value == "true") return;
  }
  std::vector<rdma_port> ports = list_rdma_ports();
  std::erase_if(ports, [](const rdma_port& port) { return !port.is_active(); });
  const auto fastest = std::ranges::max_element(ports, {}, [](const rdma_port& port) {
    return std::pair{port.gigabits_per_second, !port.is_infiniband()};
  });
  if (fastest == ports.end() || !fastest->is_infiniband()) return;
  log.report({.code = std::string{port_passed_over},
              .reason = "windows do not use the InfiniBand port: " + cause.reason,
              .remedy = cause.remedy + "; or set transport.verbs.allow_ib=true"});
}

const entry& module_entry(const settings& config) { return library.entry<entry>(config); }

}  // namespace parley::detail::ucx
