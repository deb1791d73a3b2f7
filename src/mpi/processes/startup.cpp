#include "mpi/processes/startup.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "mpi/bindings/other_abis.hpp"
#include "mpi/environment/devices.hpp"
#include "mpi/point_to_point/request.hpp"
#include "mpi/processes/fork.hpp"
#include "mpi/processes/meeting.hpp"
#include "mpi/tools/tools.hpp"
#include "parley/mpi.hpp"

namespace parley::mpi {
namespace {

enum class stage { before, running, after };

std::atomic<stage> world_stage{stage::before};
std::atomic<int> open_sessions = 0;
int thread_level = MPI_THREAD_SINGLE;
std::thread::id main_thread;

std::recursive_mutex startup_mutex;  // guards the rest, except for reading `running_job`
std::map<std::string, std::string> chosen_settings;
std::optional<job_facts> running_job;

// Null if the program made the runtime. While anything is open it is never destroyed, since that
// would wait for the other ranks.
parley::runtime* own_runtime = nullptr;

// A rank can join its job only once, and a program with sessions may open another at any time.
bool stays_until_exit = false;

void end_in_child() noexcept {
  if (!running_job) return;
  if (world_stage == stage::running) world_stage = stage::after;
  hide_handles();
}

// At load, so that the program's own handlers find the child's side done.
[[maybe_unused]] const int fork_handler_installed =
    ::pthread_atfork(nullptr, nullptr, end_in_child);

void start_runtime() {
  if (running_job) return;
  try {
    if (experimental::current_runtime() == nullptr)
      own_runtime = new parley::runtime(start_options());
  } catch (const error& failed) {
    // One rank has said why.
    if (failed.code() != errc::invalid_setting && failed.code() != errc::start_failed) throw;
    experimental::abort(1, {}, {});
  }
  const group world = experimental::current_runtime()->world();
  running_job = {world, experimental::processes_of(world).front()};
  watch_for_driver();
}

void end_runtime_if_unused() {
  if (!running_job || stays_until_exit || open_sessions > 0 || world_stage == stage::running)
    return;
  files.clear();
  windows.clear();
  request_table.clear();
  communicators.clear();
  parent_communicator = MPI_COMM_NULL;
  await_buffered_sends();
  close_ports();
  keep_last_counts();
  running_job.reset();
  has_threads = true;
  experimental::set_calls_serialised(false);
  delete std::exchange(own_runtime, nullptr);
}

void end_at_exit(int /*status*/, void* /*unused*/) {
  if (is_forked_child) return;
  const std::scoped_lock held(startup_mutex);
  stays_until_exit = false;
  guarded("exit", end_runtime_if_unused);
}

void initialise(int level) {
  const std::scoped_lock held(startup_mutex);
  if (world_stage != stage::before) refuse(MPI_ERR_OTHER, "MPI can be initialised only once");
  if (level != MPI_THREAD_SINGLE && level != MPI_THREAD_FUNNELED &&
      level != MPI_THREAD_SERIALIZED && level != MPI_THREAD_MULTIPLE) {
    refuse(MPI_ERR_ARG, "required ({}) is no thread level", level);
  }
  start_runtime();
  const group& world = running_job->world;
  predefined_communicators = {
      new communicator{.members = world, .name = "MPI_COMM_WORLD"},
      new communicator{.members = world.subgroup({world.rank()}).get(), .name = "MPI_COMM_SELF"}};
  thread_level = level;
  main_thread = std::this_thread::get_id();
  world_stage = stage::running;
  meet_parent();
  if (stays_until_exit) return;
  has_threads = level == MPI_THREAD_MULTIPLE;
  experimental::set_calls_serialised(!has_threads && own_runtime != nullptr);
}

}  // namespace

void require_world() {
  if (is_forked_child) refuse(MPI_ERR_OTHER, "a forked child cannot use its parent's MPI");
  if (world_stage == stage::before) refuse(MPI_ERR_OTHER, "MPI_Init has not been called");
  if (world_stage == stage::after) refuse(MPI_ERR_OTHER, "MPI_Finalize has been called");
}

void require_running() {
  if (is_forked_child || open_sessions == 0) require_world();
}

const job_facts& this_job() {
  if (!running_job) require_world();
  return *running_job;
}

// Each session may belong to another thread, whatever level it has asked for.
void note_session_opened() {
  if (is_forked_child) require_world();
  const std::scoped_lock held(startup_mutex);
  start_runtime();
  if (!std::exchange(stays_until_exit, true)) ::on_exit(end_at_exit, nullptr);
  if (!has_threads) has_threads = true;
  experimental::set_calls_serialised(false);
  ++open_sessions;
}

void note_session_closed() {
  const std::scoped_lock held(startup_mutex);
  --open_sessions;
  end_runtime_if_unused();
}

options start_options() {
  const std::scoped_lock held(startup_mutex);
  return {.settings = chosen_settings,
          .reads_open_mpi_variables = true,
          .interface = fmt::format("Parley's MPI, through {}", other_abis::in_use().name)};
}

bool set_before_start(const std::string& parameter, const std::string& value) {
  const std::scoped_lock held(startup_mutex);
  if (experimental::current_runtime() != nullptr) return false;
  options tried = start_options();
  tried.settings[parameter] = value;
  experimental::parameters(tried);
  chosen_settings = std::move(tried.settings);
  return true;
}

parley::runtime& runtime() {
  if (is_forked_child || (world_stage != stage::running && open_sessions == 0))
    throw error(errc::closed, "MPI is not initialised");
  // The thread level does not bind Parley's own interface.
  experimental::set_calls_serialised(false);
  return *experimental::current_runtime();
}

extern "C" {

int MPI_Init(int* /*argc*/, char*** /*argv*/) {
  return guarded(__func__, [&] { initialise(MPI_THREAD_SINGLE); });
}

int MPI_Init_thread(int* /*argc*/, char*** /*argv*/, int required, int* provided) {
  return guarded(__func__, [&] {
    initialise(required);
    at(provided, "provided") = required;
  });
}

int MPI_Finalize() {
  if (is_forked_child) return MPI_SUCCESS;
  return guarded(__func__, [&] {
    for (MPI_Comm comm : {MPI_COMM_SELF, MPI_COMM_WORLD})
      communicator_of(comm).attributes.clear(comm);
    const std::scoped_lock held(startup_mutex);
    for (communicator*& each : predefined_communicators) delete std::exchange(each, nullptr);
    world_stage = stage::after;
    end_runtime_if_unused();
  });
}

int MPI_Abort(MPI_Comm /*comm*/, int errorcode) {
  std::fflush(nullptr);
  experimental::abort(errorcode, "mpi.abort",
                      fmt::format("MPI_Abort was called with the code {}", errorcode));
}

int MPI_Initialized(int* flag) {
  return guarded(__func__, [&] { at(flag, "flag") = world_stage != stage::before; });
}

int MPI_Finalized(int* flag) {
  return guarded(__func__, [&] { at(flag, "flag") = world_stage == stage::after; });
}

int MPI_Query_thread(int* provided) {
  return guarded(__func__, [&] { at(provided, "provided") = thread_level; });
}

int MPI_Is_thread_main(int* flag) {
  return guarded(__func__, [&] { at(flag, "flag") = main_thread == std::this_thread::get_id(); });
}

}  // extern "C"
}  // namespace parley::mpi
