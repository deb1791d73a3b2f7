#pragma once

#include <mpi.h>

#include <cstdio>
#include <map>
#include <string>

// For the MPI programs that check themselves, and print "checked" once.
namespace mpi_checks {

inline int rank = 0;
inline int ranks = 0;

inline void expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "rank %d: line %d does not hold\n", rank, line);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

inline bool says(int code, const std::string& words) {
  std::string text(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return text.find(words) != std::string::npos;
}

inline void wait_for(MPI_Request& request, int line = __builtin_LINE()) {
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS, line);
}

inline void start_mpi() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

using modes = std::map<std::string, void (*)()>;

/// A mode may end MPI itself.
inline int run_mode(const modes& known, const char* name) {
  start_mpi();
  known.at(name)();
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  if (has_ended == 0) MPI_Finalize();
  if (rank == 0) std::puts("checked");
  return 0;
}

}  // namespace mpi_checks
