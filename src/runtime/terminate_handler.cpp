#include "runtime/terminate_handler.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "base/printed_error.hpp"
#include "config/wording.hpp"

namespace parley::detail {
namespace {

constexpr std::terminate_handler default_handler = __gnu_cxx::__verbose_terminate_handler;

std::atomic<control*> watching_plane{nullptr};
std::atomic<pid_t> watched_process{0};

void on_terminate() {
  control* const plane = watched_process == ::getpid() ? watching_plane.load() : nullptr;
  try {
    if (std::current_exception()) throw;
  } catch (const printed_error&) {
    if (plane != nullptr) plane->abort(EXIT_FAILURE, {});
    std::fflush(stdout);
    std::_Exit(EXIT_FAILURE);
  } catch (...) {
    if (plane != nullptr) {
      finding cause = caught_finding({});
      plane->abort(EXIT_FAILURE, {.code = "job.uncaught_exception",
                                  .reason = "uncaught exception: " + cause.reason,
                                  .remedy = std::move(cause.remedy)});
    }
  }
  default_handler();
}

void replace_handler(std::terminate_handler expected, std::terminate_handler wanted) {
  if (std::get_terminate() == expected) std::set_terminate(wanted);
}

}  // namespace

void throw_failed_start(errc code, const std::string& cause) {
  replace_handler(default_handler, on_terminate);
  throw printed_error(code, cause);
}

uncaught_exception_watch::uncaught_exception_watch(control& plane) {
  watched_process = ::getpid();
  watching_plane = &plane;
  replace_handler(default_handler, on_terminate);
}

uncaught_exception_watch::~uncaught_exception_watch() {
  replace_handler(on_terminate, default_handler);
  watching_plane = nullptr;
}

}  // namespace parley::detail
