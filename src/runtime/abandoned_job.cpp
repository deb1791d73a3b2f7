#include "runtime/abandoned_job.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/fork.hpp"
#include "base/signals_blocked.hpp"

namespace parley::detail {
namespace {

constexpr std::chrono::seconds time_for_the_handler{3};

std::atomic<control_plane*> abandoned_plane{nullptr};
int status_of_exit = 0;  // for the thread that exits

// This runs after the program's exit handlers and static destructors. Merely exiting would not do:
// the status may be zero, and under `--keep-going` the others would go on.
[[gnu::destructor]] void end_abandoned_job() {
  control_plane* const plane = abandoned_plane;
  if (plane == nullptr || is_forked_child) return;
  std::fflush(nullptr);
  plane->abort_through_launcher(status_of_exit != 0 ? status_of_exit : EXIT_FAILURE);
}

}  // namespace

void abandon_job(control_plane& plane) noexcept {
  plane.announce_end(
      describe(severity::error, {}, {},
               {.code = "job.exception",
                .reason = "an exception was thrown past its runtime, which ends the job",
                .remedy = "to go on after it, catch it while the runtime lives"}));
  ::on_exit([](int status, void* /*unused*/) { status_of_exit = status; }, nullptr);
  abandoned_plane = &plane;
  try {
    const signals_blocked inherited;
    std::thread([&plane] {
      std::this_thread::sleep_for(time_for_the_handler);
      plane.abort_through_launcher(EXIT_FAILURE);
    }).detach();
  } catch (const std::exception&) {
    // The exit still ends the job.
  }
}

}  // namespace parley::detail
