#include "platform/ucx/module/log_route.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ucs/debug/log_def.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "platform/rdma_ports.hpp"

namespace parley::detail::ucx {
namespace {

// UCX's handler has no user pointer, and runs on UCX's own thread too.
constinit std::mutex route_mutex;
constinit intrusive_list<log_route> routes;

bool user_set(const char* variable) { return ::secure_getenv(variable) != nullptr; }

ucs_log_func_rc_t on_line(const char* file, unsigned number, const char* /*function*/,
                          ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
                          const char* format, va_list arguments) noexcept {
  // After a fatal error UCX must print and abort, before the logger could run.
  if (level == UCS_LOG_LEVEL_FATAL) return UCS_LOG_FUNC_RC_CONTINUE;
  std::array<char, 1024> text{};
  static_cast<void>(std::vsnprintf(text.data(), text.size(), format, arguments));
  const bool taken = log_route::accept(fmt::format("{}:{}", file, number),
                                       level <= UCS_LOG_LEVEL_WARN, text.data());
  return taken && !user_set("UCX_LOG_FILE") ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

/// UCX sees a peer's death before the job does, which then reports it with the rank. A late
/// notice may find a lane between jobs closed. And UCX complains of Parley's setting for TCP where
/// it has no TCP. UCX 1.18 learns that another user's shared memory is out of reach by failing to
/// open it.
bool is_expected(const std::string& line) {
  return (line.starts_with("open(file_name=/proc/") && line.ends_with("Permission denied")) ||
         line.ends_with("Connection refused") || line.ends_with("Connection reset by peer") ||
         line.starts_with("mm ep failed to connect to remote FIFO") ||
         line.starts_with("try to increase \"net.core.somaxconn\"") ||
         line.ends_with("invalid configuration: MAX_POLL=1");
}

int verbosity_of_lines() {
  const bool asked_for = user_set("UCX_LOG_LEVEL") && !user_set("UCX_LOG_FILE");
  return asked_for ? verbosity::normal : verbosity::connections;
}

}  // namespace

log_route::log_route(reporter destination)
    : log_(std::move(destination)), verbosity_(verbosity_of_lines()) {
  // UCX's list of handlers has no lock, so this one is added once and stays.
  static std::once_flag installed;
  std::call_once(installed, ucs_log_push_handler, on_line);
  const std::scoped_lock lock{route_mutex};
  routes.append<&log_route::in_routes_>(*this);
}

log_route::~log_route() {
  const std::scoped_lock lock{route_mutex};
  routes.erase<&log_route::in_routes_>(*this);
}

std::string log_route::held_complaints() const {
  const std::scoped_lock lock{route_mutex};
  return fmt::format("{}", fmt::join(held_, "; "));
}

void log_route::warn_of_complaints() {
  const std::scoped_lock lock{route_mutex};
  if (complaints_ != treatment::hold) return;
  complaints_ = treatment::warn;
  for (const std::string& complaint : std::exchange(held_, {})) warn(complaint);
}

void log_route::excuse_complaints() {
  const std::scoped_lock lock{route_mutex};
  complaints_ = treatment::excuse;
}

std::optional<finding> log_route::shortage() const {
  const std::scoped_lock lock{route_mutex};
  return shortage_;
}

void log_route::end_job_at_shortage(control& plane) {
  const std::scoped_lock lock{route_mutex};
  ends_job_ = &plane;
}

void log_route::note_shortage(const std::string& line) {
  const finding cause{.code = "rdma.memlock",
                      .reason = "UCX cannot pin its buffers: " + line,
                      .remedy = fmt::format("{}, or set messaging=native", memlock_remedy)};
  std::unique_lock lock{route_mutex};
  log_route* const route = routes.last;
  if (route == nullptr) return;
  route->shortage_ = cause;
  control* const plane = route->ends_job_;
  lock.unlock();
  if (plane != nullptr) plane->abort(1, cause);
}

bool log_route::accept(const std::string& place, bool is_complaint, const std::string& line) {
  if (is_complaint && line.starts_with("Failed to allocate memory pool (")) note_shortage(line);
  const std::scoped_lock lock{route_mutex};
  log_route* const route = routes.last;
  if (route == nullptr) return false;

  // Repeats differ in their pointers and counts, so only the place shows that they are repeats.
  const bool is_news = is_complaint && route->complaints_ != treatment::excuse &&
                       !is_expected(line) && route->places_heard_.insert(place).second;
  if (is_news && route->complaints_ == treatment::warn) {
    route->warn(line);
    return true;
  }
  if (is_news) route->held_.push_back(line);
  route->log_.log(route->verbosity_, "UCX: {}", line);
  return true;
}

void log_route::warn(const std::string& complaint) const {
  log_.report({.code = "ucx.log", .reason = "UCX says: " + complaint});
}

}  // namespace parley::detail::ucx
