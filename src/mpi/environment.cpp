// Starting and ending, and what a program can ask about its surroundings.
#include "mpi/environment.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <thread>

#include "mpi/devices.hpp"
#include "mpi/fork.hpp"
#include "mpi/info.hpp"
#include "mpi/request.hpp"
#include "mpi/transfers.hpp"
#include "mpi/window.hpp"
#include "parley/mpi.hpp"

namespace parley::mpi {
namespace {

enum class stage { before, running, after };

std::atomic<stage> current_stage{stage::before};
int thread_level = MPI_THREAD_SINGLE;
std::thread::id main_thread;

// Null if the program made the runtime. Without `MPI_Finalize` it is never destroyed, since that
// would wait for the other ranks.
parley::runtime* own_runtime = nullptr;

void end_in_child() noexcept {
  if (current_stage != stage::running) return;
  current_stage = stage::after;
  hide_handles();
}

// At load, so that the program's own handlers find the child's side done.
[[maybe_unused]] const int fork_handler_installed =
    ::pthread_atfork(nullptr, nullptr, end_in_child);

void initialise(int level) {
  if (current_stage != stage::before) refuse(MPI_ERR_OTHER, "MPI can be initialised only once");
  if (level != MPI_THREAD_SINGLE && level != MPI_THREAD_FUNNELED &&
      level != MPI_THREAD_SERIALIZED && level != MPI_THREAD_MULTIPLE) {
    refuse(MPI_ERR_ARG, "required ({}) is no thread level", level);
  }
  try {
    if (experimental::current_runtime() == nullptr) {
      own_runtime = new parley::runtime({.reads_open_mpi_variables = true});
    }
  } catch (const error& failed) {
    // One rank has said why.
    if (failed.code() != errc::invalid_setting && failed.code() != errc::start_failed) throw;
    experimental::abort(1, {}, {});
  }
  begin_communicators(experimental::current_runtime()->world());
  watch_for_driver();
  thread_level = level;
  has_threads = level == MPI_THREAD_MULTIPLE;
  experimental::set_calls_serialised(!has_threads && own_runtime != nullptr);
  main_thread = std::this_thread::get_id();
  current_stage = stage::running;
}

}  // namespace

void require_running() {
  if (is_forked_child) refuse(MPI_ERR_OTHER, "a forked child cannot use its parent's MPI");
  if (current_stage == stage::before) refuse(MPI_ERR_OTHER, "MPI_Init has not been called");
  if (current_stage == stage::after) refuse(MPI_ERR_OTHER, "MPI_Finalize has been called");
}

parley::runtime& runtime() {
  if (current_stage != stage::running) throw error(errc::closed, "MPI is not initialised");
  experimental::set_calls_serialised(
      false);  // the thread level does not bind Parley's own interface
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
    await_buffered_sends();
    files.clear();
    windows.clear();
    request_table.clear();
    end_communicators();
    current_stage = stage::after;
    has_threads = true;
    experimental::set_calls_serialised(false);
    delete std::exchange(own_runtime, nullptr);
  });
}

int MPI_Abort(MPI_Comm /*comm*/, int errorcode) {
  std::fflush(nullptr);
  experimental::abort(errorcode, "mpi.abort",
                      fmt::format("MPI_Abort was called with the code {}", errorcode));
}

int MPI_Initialized(int* flag) {
  return guarded(__func__, [&] { at(flag, "flag") = current_stage != stage::before; });
}

int MPI_Finalized(int* flag) {
  return guarded(__func__, [&] { at(flag, "flag") = current_stage == stage::after; });
}

int MPI_Query_thread(int* provided) {
  return guarded(__func__, [&] { at(provided, "provided") = thread_level; });
}

int MPI_Is_thread_main(int* flag) {
  return guarded(__func__, [&] { at(flag, "flag") = main_thread == std::this_thread::get_id(); });
}

double MPI_Wtime() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double MPI_Wtick() {
  timespec tick{};
  ::clock_getres(CLOCK_MONOTONIC, &tick);
  return static_cast<double>(tick.tv_nsec) * 1e-9;
}

int MPI_Get_processor_name(char* name, int* resultlen) {
  return guarded(__func__, [&] {
    std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
    ::gethostname(host.data(), host.size() - 1);
    at(resultlen, "resultlen") = write_text(host.data(), name, host.size());
  });
}

int MPI_Get_version(int* version, int* subversion) {
  return guarded(__func__, [&] {
    at(version, "version") = MPI_VERSION;
    at(subversion, "subversion") = MPI_SUBVERSION;
  });
}

int MPI_Get_library_version(char* version, int* resultlen) {
  return guarded(__func__, [&] {
    at(resultlen, "resultlen") =
        write_text("Parley " PARLEY_VERSION, version, MPI_MAX_LIBRARY_VERSION_STRING);
  });
}

// The standard asks that it do nothing: it is there for profilers to replace.
int MPI_Pcontrol(int /*level*/, ...) { return MPI_SUCCESS; }

}  // extern "C"
}  // namespace parley::mpi
