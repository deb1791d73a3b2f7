#pragma once

#include "patterns/trial.hpp"

// Persistent collectives and partitioned transfers. Open MPI 5 has them under an older version.
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define HAS_PLANNED_PATTERNS

namespace parley::bench::patterns {

template <int Count>
void persistent_allreduce(trial& job) {
  field mine(Count);
  field sums(Count);
  MPI_Request request{};
  MPI_Allreduce_init(mine.at(), sums.at(), Count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD,
                     MPI_INFO_NULL, &request);
  job.time([&] {
    job.write(mine.all());
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    job.check_sum(sums.all());
  });
  MPI_Request_free(&request);
}

/// Each rank fills its partitions for the other one by one, and marks each as ready.
template <int Partitions, int Count>
void partitioned_exchange(trial& job) {
  field out(Partitions * Count);
  field in(Partitions * Count);
  std::array<MPI_Request, 2> requests{};
  MPI_Precv_init(in.at(), Partitions, Count, MPI_DOUBLE, job.peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                 requests.data());
  MPI_Psend_init(out.at(), Partitions, Count, MPI_DOUBLE, job.peer, 0, MPI_COMM_WORLD,
                 MPI_INFO_NULL, &requests[1]);
  job.time([&] {
    MPI_Startall(2, requests.data());
    for (int each = 0; each < Partitions; ++each) {
      job.write(out.part(each * Count, Count), each);
      MPI_Pready(each, requests[1]);
    }
    wait_for_all(requests);
    for (int each = 0; each < Partitions; ++each) job.check(in.part(each * Count, Count), each);
  });
  for (MPI_Request& each : requests) MPI_Request_free(&each);
}

}  // namespace parley::bench::patterns

#endif
