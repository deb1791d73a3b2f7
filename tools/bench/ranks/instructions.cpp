// Two ranks exchange 8 bytes, while tools/bench/instructions counts two calls of rank 0's.
#include <mpi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <ctime>
#include <optional>
#include <thread>

namespace {
thread_local std::optional<timespec> stopped_time;
}

extern "C" {

// A library that polls looks at its descriptors every few dozen microseconds. Under callgrind that
// would be in each poll, so the clock stands still while calls are counted.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (!stopped_time) return static_cast<int>(::syscall(SYS_clock_gettime, clock, now));
  *now = *stopped_time;
  return 0;
}

[[gnu::noinline]] int measured_send(const std::int64_t& word) {
  return MPI_Send(&word, 1, MPI_INT64_T, 1, 0, MPI_COMM_WORLD) + 1;  // so that it is no tail call
}

[[gnu::noinline]] int measured_completion(MPI_Request& request) {
  return MPI_Wait(&request, MPI_STATUS_IGNORE) + 1;
}
}

int main(int count, char** arguments) {
  constexpr int warm_up = 1024;
  constexpr int repetitions = 64;  // as in the script
  MPI_Init(&count, &arguments);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (std::int64_t round = 0; round < warm_up + repetitions; ++round) {
    std::int64_t echo = -1;
    if (rank == 1) {
      MPI_Recv(&echo, 1, MPI_INT64_T, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Send(&echo, 1, MPI_INT64_T, 0, 0, MPI_COMM_WORLD);
      continue;
    }
    if (timespec now{}; round == warm_up / 2 && ::clock_gettime(CLOCK_MONOTONIC, &now) == 0)
      stopped_time = now;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&echo, 1, MPI_INT64_T, 1, 0, MPI_COMM_WORLD, &request);
    if (round < warm_up) {
      MPI_Send(&round, 1, MPI_INT64_T, 1, 0, MPI_COMM_WORLD);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
      measured_send(round);
      std::this_thread::sleep_for(
          std::chrono::milliseconds{30});  // the answer is then in the queue
      measured_completion(request);
    }
    if (echo != round) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  stopped_time.reset();
  MPI_Finalize();
}
