// Usage: mpi-suite [SEED [PART]...]
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "suite.hpp"

namespace suite {
namespace {

std::uint64_t digest = 0;

void run_part(const char* name, void (*part)(), unsigned seed) {
  common.seed(seed);
  digest = 0;
  part();
  std::vector<std::uint64_t> all(size);
  MPI_Gather(&digest, 1, MPI_UINT64_T, all.data(), 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  for (int each = 0; rank == 0 && each < size; ++each) {
    std::printf("%s on rank %d: %016llx\n", name, each, static_cast<unsigned long long>(all[each]));
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace

void note(std::int64_t value) {
  digest = (digest + 1) * 0x100000001b3 ^ static_cast<std::uint64_t>(value);
}

void expect(bool is_true, const char* claim, const char* file, int line) {
  note(is_true);
  if (is_true) return;
  std::fprintf(stderr, "%s:%d: on rank %d this is false: %s\n", file, line, rank, claim);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

std::vector<int> pattern(int count, int seed) {
  std::vector<int> values(count);
  for (int index = 0; index < count; ++index) values[index] = (seed * 31 + index * 7) % 1009;
  return values;
}

}  // namespace suite

int main(int argc, char** argv) {
  using namespace suite;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  EXPECT(provided == MPI_THREAD_MULTIPLE && size > 1);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
  for (const auto& [name, part] : {std::pair{+"messages", &messages},
                                   {"requests", requests},
                                   {"threads", threads},
                                   {"datatypes", datatypes},
                                   {"communicators", communicators},
                                   {"intercommunicators", intercommunicators},
                                   {"topologies", topologies},
                                   {"collectives", collectives},
                                   {"windows", windows},
                                   {"files", files}}) {
    if (argc > 2 && std::count(argv + 2, argv + argc, std::string_view(name)) == 0) continue;
    run_part(name, part, argc > 1 ? static_cast<unsigned>(std::atoi(argv[1])) : 1);
  }
#ifdef PARLEY_MPI  // Open MPI 4.1 gives wrong data here, and MPICH 4.0 aborts
  if (argc <= 2 || std::count(argv + 2, argv + argc, std::string_view("windows")) != 0) {
    typed_accesses();
  }
#endif
  MPI_Finalize();
}
