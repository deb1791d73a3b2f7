#include "transport/libfabric/module/log_route.hpp"

#include <rdma/fi_ext.h>

#include <mutex>

#include "base/environment.hpp"
#include "base/spelling.hpp"
#include "transport/libfabric/module/provider.hpp"

namespace parley::detail::libfabric {
namespace {

// Providers log from threads of their own too.
constinit std::mutex route_mutex;
constinit intrusive_list<log_route> routes;

// Its warnings are mostly about providers that the job does not use.
void on_line(const fi_provider* provider, fi_log_level /*level*/, fi_log_subsys /*part*/,
             const char* function, int /*line*/, const char* text) {
  static const int level =
      variable("FI_LOG_LEVEL").empty() ? verbosity::connections : verbosity::normal;
  const std::scoped_lock lock(route_mutex);
  if (routes.last == nullptr) return;
  routes.last->log.log(level, "libfabric: {}: {}: {}", provider->name, function, trimmed(text));
}

}  // namespace

log_route::log_route(reporter destination) : log(std::move(destination)) {
  {
    const std::scoped_lock lock(route_mutex);
    routes.append<&log_route::in_routes>(*this);
  }
  static fi_ops_log calls{.log = on_line};
  static fid_logging route{.ops = &calls};
  [[maybe_unused]] static const int once = fi_import_log(interface_version, 0, &route);
}

log_route::~log_route() {
  const std::scoped_lock lock(route_mutex);
  routes.erase<&log_route::in_routes>(*this);
}

}  // namespace parley::detail::libfabric
