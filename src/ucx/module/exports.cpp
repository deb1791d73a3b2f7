#include <algorithm>

#include "core/module.hpp"
#include "messaging/ucx/module/engine.hpp"
#include "window/ucx/module/windows.hpp"

namespace parley::detail::ucx {
namespace {

inventory inspect(const reporter& log) {
  const log_route route{log};
  inventory found = context{route, job{}}.found();
  const std::vector<rdma_port> ports = survey_rdma_ports();
  const auto reaches_out = [&](const resource& each) { return is_network(each, ports); };
  if (found.device_list && std::ranges::none_of(found.resources, reaches_out)) {
    found.unlisted = context{route, job{}, 0, "all"}.found().resources;
  }
  return found;
}

std::unique_ptr<messaging> make_messaging(const activation& given, surroundings here,
                                          tuning tuned) {
  return std::make_unique<engine>(given, std::move(here), tuned);
}

std::string version() { return ucp_get_version_string(); }

constexpr entry functions{
    .inspect = inspect, .make_messaging = make_messaging, .make_window = make_window};

}  // namespace

extern "C" const module_exports parley_module{PARLEY_MODULE_VERSION, &functions, version};

}  // namespace parley::detail::ucx
