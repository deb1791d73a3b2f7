// Usage: mismatch_job MODE. MPI programs on two ranks that must fail, but for `lawful`.
#include <mpi.h>

#include <array>
#include <string>

namespace {

void add_ints(void* in, void* inout, int* /*count*/, MPI_Datatype* /*type*/) {
  for (int index = 0; index < 2; ++index) {
    static_cast<int*>(inout)[index] += static_cast<const int*>(in)[index];
  }
}

void add_ints_too(void* in, void* inout, int* count, MPI_Datatype* type) {
  add_ints(in, inout, count, type);
}

// The ranks' arguments differ in every way that the standard allows.
bool lawful(int rank) {
  MPI_Datatype two_ints;
  MPI_Type_contiguous(2, MPI_INT, &two_ints);
  MPI_Type_commit(&two_ints);
  const int count = rank == 0 ? 2 : 1;
  MPI_Datatype type = rank == 0 ? MPI_INT : two_ints;
  MPI_Op operation;
  MPI_Op_create(rank == 0 ? add_ints : add_ints_too, 1, &operation);
  std::array data{rank + 1, rank + 1};
  MPI_Bcast(data.data(), count, type, 1, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, data.data(), count, type, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, data.data(), count, type, operation, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, data.data(), 0, rank == 0 ? MPI_INT : MPI_DOUBLE, MPI_SUM,
                MPI_COMM_WORLD);
  MPI_Reduce(rank == 0 ? MPI_IN_PLACE : data.data(), data.data(), 2, MPI_INT, MPI_MAX, 0,
             MPI_COMM_WORLD);
  std::array<int, 3> all{};
  const std::array counts{1, 2};
  const std::array starts{0, 1};
  MPI_Gatherv(data.data(), rank + 1, MPI_INT, all.data(), counts.data(), starts.data(), MPI_INT, 1,
              MPI_COMM_WORLD);
  MPI_Allgatherv(data.data(), rank + 1, MPI_INT, all.data(), counts.data(), starts.data(), MPI_INT,
                 MPI_COMM_WORLD);
  MPI_Op_free(&operation);
  MPI_Type_free(&two_ints);
  return all == std::array{8, 8, 8};
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  MPI_Init(&argc, &argv);
  int rank = 0;
  int data = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm comm = MPI_COMM_WORLD;
  const bool is_freed = mode.starts_with("freed-");
  if (is_freed || mode.starts_with("kept-")) MPI_Comm_dup(MPI_COMM_WORLD, &comm);

  if (mode == "lawful" && !lawful(rank)) return 1;
  if (mode == "operations") {
    MPI_Allreduce(MPI_IN_PLACE, &data, 1, MPI_INT, rank == 0 ? MPI_LAND : MPI_LOR, comm);
  }
  if (mode.ends_with("roots")) MPI_Bcast(&data, 1, MPI_INT, rank, comm);
  if (mode.ends_with("skips") && rank == 0) MPI_Bcast(&data, 1, MPI_INT, 0, comm);
  if (mode.ends_with("waits") && rank == 0) MPI_Barrier(comm);
  if (mode == "fence") {
    MPI_Win win;
    MPI_Win_create(&data, sizeof data, 1, MPI_INFO_NULL, comm, &win);
    MPI_Win_fence(0, win);
    rank == 0 ? MPI_Barrier(comm) : MPI_Win_fence(0, win);
  }
  while (mode == "flood") MPI_Send(&data, 1, MPI_INT, 1 - rank, 0, comm);

  if (is_freed) {
    MPI_Comm_free(&comm);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
