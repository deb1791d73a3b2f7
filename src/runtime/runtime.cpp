#include "parley/runtime.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>

#include "base/address_space.hpp"
#include "base/fork.hpp"
#include "base/spelling.hpp"
#include "base/threads.hpp"
#include "config/log_sink.hpp"
#include "config/parameter_text.hpp"
#include "config/settings_sources.hpp"
#include "config/wording.hpp"
#include "parley/binding.hpp"
#include "reactor/refusals.hpp"
#include "runtime/abandoned_job.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/terminate_handler.hpp"

namespace parley {
namespace {

using detail::lane;

/// The right to be this process's runtime.
class sole_claim {
 public:
  sole_claim() {
    if (detail::is_forked_child) throw error(errc::already_running, "it is a rank's forked child");
    if (is_spent) {
      throw error(errc::already_running, "it has left its job, which a rank can join only once");
    }
    if (is_taken.exchange(true)) throw error(errc::already_running, "one exists already");
  }
  sole_claim(const sole_claim&) = delete;
  sole_claim& operator=(const sole_claim&) = delete;
  ~sole_claim() { is_taken = false; }

  /// A launcher's job of several ranks cannot be joined again.
  static void spend() { is_spent = true; }

 private:
  static inline std::atomic<bool> is_taken{false};
  static inline std::atomic<bool> is_spent{false};
};

std::atomic<runtime*> current_one{nullptr};
std::atomic<detail::lifecycle*> current_job{nullptr};

}  // namespace

class runtime::implementation {
 public:
  explicit implementation(const options& chosen) : job(chosen, detail::known_components()) {
    if (job.ranks().size > 1 && !chosen.bootstrap) sole_claim::spend();
  }

  sole_claim claim;
  detail::lifecycle job;
  detail::uncaught_exception_watch watch{job.plane()};
  const group world = job.make_world();
  const pid_t owner = ::getpid();
  const int exceptions_at_start = std::uncaught_exceptions();
};

runtime::runtime(const options& chosen) {
  detail::limit_thread_heaps();
  const detail::usual_stacks meanwhile;
  const std::vector<pid_t> earlier = detail::list_threads();
  implementation_ = std::make_unique<implementation>(chosen);
  detail::note_own_threads_since(earlier);
  current_job = &implementation_->job;
  current_one = this;
}

runtime::~runtime() {
  current_one = nullptr;
  current_job = nullptr;
  // A forked child has none of the threads, and the connections are its parent's. A function or a
  // task that calls `exit` comes here through a static destructor, and cannot wait for itself.
  const bool cannot_leave =
      implementation_->owner != ::getpid() || detail::this_code.what != nullptr;
  const bool is_abandoned = !cannot_leave && implementation_->world.size() > 1 &&
                            std::uncaught_exceptions() > implementation_->exceptions_at_start;
  if (is_abandoned) detail::abandon_job(implementation_->job.plane());
  if (cannot_leave || is_abandoned) {
    [[maybe_unused]] static const implementation* volatile left_alone = nullptr;
    left_alone = implementation_.release();
    return;
  }
  const detail::usual_stacks meanwhile;
  implementation_->job.leave();
}

group runtime::world() const { return implementation_->world; }

bool runtime::progress() {
  return implementation_->job.home()->waiting().progress(lane::user_code::runs) > 0;
}

void runtime::set_progress(std::string_view policy) {
  detail::refuse_forked_child();
  const detail::lifecycle& job = implementation_->job;
  const std::string name = detail::lower_case(detail::trimmed(policy));
  std::vector<std::string_view> known;
  for (const detail::any_component& each : job.config().known()) {
    if (each.framework == detail::progress::framework) known.push_back(each.name);
  }
  if (std::ranges::count(known, name) == 0) {
    throw error(errc::invalid_setting,
                fmt::format("there is no progress component {}, but only {}",
                            detail::quoted_briefly(policy), detail::joined(known)));
  }
  try {
    job.progress_actors().change_to(name);
  } catch (const detail::failure& failed) {
    throw error(errc::invalid_setting,
                fmt::format("progress/{} cannot run: {}", name, failed.what()));
  }
}

void runtime::pause_progress() {
  detail::refuse_forked_child();
  implementation_->job.progress_actors().pause();
}

void runtime::resume_progress() {
  detail::refuse_forked_child();
  implementation_->job.progress_actors().resume();
}

counters runtime::counters() const {
  detail::refuse_forked_child();
  return implementation_->job.count();
}

verdict runtime::verdict() const { return implementation_->job.verdict(); }

path runtime::path_to(int rank) const {
  detail::refuse_forked_child();
  const detail::lifecycle& job = implementation_->job;
  if (rank < 0 || rank >= job.ranks().size) throw detail::no_such_rank(rank, job.ranks().size);
  const lane::guard held(*job.home());
  return job.engine().path_to(rank);
}

void runtime::abort(int status) {
  implementation_->job.plane().end_job(
      status, {.summary = fmt::format("the program ended the job with status {}", status)});
}

runtime* experimental::current_runtime() noexcept { return current_one; }

std::vector<experimental::parameter_facts> experimental::parameters(const options& chosen) try {
  const detail::lifecycle* const running = detail::lifecycle::current();
  const detail::settings config =
      running != nullptr
          ? running->config()
          : detail::load_settings({.program = chosen.settings,
                                   .reads_open_mpi_variables = chosen.reads_open_mpi_variables});
  std::vector<parameter_facts> all;
  for (const detail::setting& each : config.all()) {
    const detail::parameter_description declared = detail::describe(each.declared);
    all.push_back({each.name, declared.type, std::string{declared.help}, each.value});
  }
  return all;
} catch (const detail::failure& failed) {
  throw error(errc::invalid_setting, failed.what());
}

detail::lifecycle* detail::lifecycle::current() noexcept { return current_job; }

void experimental::abort(int status, std::string code, std::string reason) {
  detail::finding cause{std::move(code), std::move(reason)};
  if (const lane* const home = lane::main()) home->plane().abort(status, cause);
  if (!cause.reason.empty()) {
    detail::log_sink::write_to_standard_error(detail::describe(severity::error, {}, {}, cause));
  }
  std::_Exit(status);
}

}  // namespace parley
