#include <algorithm>

#include "config/module.hpp"
#include "messaging/ucx/module/engine.hpp"
#include "window/ucx/module/windows.hpp"

namespace parley::detail::ucx {
namespace {

inventory inspect(const reporter& log) {
  const log_route route{log};
  inventory found = context{route, job{}}.found();
  const std::vector<rdma_port> ports = list_rdma_ports();
  const auto reaches_out = [&](const resource& each) { return is_network(each, ports); };
  if (found.device_list && std::ranges::none_of(found.resources, reaches_out)) {
    found.unlisted = context{route, job{}, 0, "all"}.found().resources;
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
