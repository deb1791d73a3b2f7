#include <algorithm>

#include "config/module.hpp"
#include "messaging/ucx/module/engine.hpp"
#include "platform/ucx/module/lane_trial.hpp"
#include "window/ucx/module/windows.hpp"

namespace parley::detail::ucx {
namespace {

inventory inspect(const reporter& log, const surroundings& here) {
  const log_route route{log};
  inventory found = context{route, job{}}.found();
  const auto reaches_out = [&](const resource& each) { return is_network(each, here.ports); };
  if (found.device_list && std::ranges::none_of(found.resources, reaches_out)) {
    found.unlisted = context{route, job{}, true, "all"}.found().resources;
  }
  const network_lanes lanes = try_network_lanes(route, found, here);
  found.can_sleep = lanes != network_lanes::rdma_without_wake_ups;
  found.lists_unused_rdma = lanes == network_lanes::only_tcp;
  if (found.lists_unused_rdma) {
    std::erase_if(found.resources, [&](const resource& each) { return is_rdma(each, here.ports); });
  }
  return found;
}

std::unique_ptr<instance> make_component(std::string_view framework, const activation& given,
                                         const surroundings& here, tuning tuned) {
  if (framework == window::framework) return make_window(given, here, tuned.connect_timeout);
  return std::make_unique<engine>(given, here, tuned);
}

std::string version() { return ucp_get_version_string(); }

constexpr entry functions{.inspect = inspect, .make = make_component};

}  // namespace

extern "C" const module_exports parley_module{PARLEY_MODULE_VERSION, &functions, version};

}  // namespace parley::detail::ucx
