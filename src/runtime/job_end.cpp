// How the control plane ends a job that has failed.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/fork.hpp"
#include "runtime/control_plane.hpp"

namespace parley::detail {
namespace {

/// Another thread may be stuck in the middle of printing.
void flush_standard_output() {
  if (::ftrylockfile(stdout) != 0) return;
  std::fflush(stdout);
  ::funlockfile(stdout);
}

[[noreturn]] void wait_for_the_end() {
  for (;;) ::pause();
}

}  // namespace

void control_plane::abort(int status, finding cause) {
  (host_ != nullptr ? host_ : this)
      ->end_job(status, describe(severity::error, {}, {}, std::move(cause)));
}

void control_plane::end_job(int status, const diagnostic& why) {
  // Neither has a logger any more. A child ends only itself.
  if (is_forked_child || announcer_ == std::this_thread::get_id()) {
    if (!why.summary.empty()) log_sink::write_to_standard_error(why);
  } else {
    announce_end(why);
  }
  abort_through_launcher(status);
}

void control_plane::end_job_now(int status, const diagnostic& why) {
  say_last_words(why);
  abort_through_launcher(status);
}

void control_plane::announce_end(const diagnostic& why) {
  if (is_failing_) {
    flush_standard_output();
    wait_for_the_end();
  }
  say_last_words(why);
}

void control_plane::say_last_words(const diagnostic& why) {
  // The first cause is the one to tell, and its thread sees to the end of the process.
  std::thread::id nobody;
  if (!announcer_.compare_exchange_strong(nobody, std::this_thread::get_id())) wait_for_the_end();
  flush_standard_output();
  if (!log_last_words(why) && !why.summary.empty()) log_sink::write_to_standard_error(why);
}

void control_plane::abort_through_launcher(int status) {
  flush_standard_output();
  if (const auto joined = launcher()) joined->abort(status);
  // An exit status has eight bits, and a failure must not wrap round to success.
  std::_Exit(status != 0 && static_cast<unsigned char>(status) == 0 ? EXIT_FAILURE : status);
}

}  // namespace parley::detail
