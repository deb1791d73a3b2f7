// An MPI program that has moved one step to Parley. Start it with that MPI's launcher.
#include <mpi.h>

#include <iostream>
#include <parley/parley.hpp>

namespace {

/// Parley finds its peers through MPI, so that only one of the two talks to the launcher.
parley::options through(MPI_Comm ranks) {
  parley::custom_bootstrap way_in;
  MPI_Comm_rank(ranks, &way_in.rank);
  MPI_Comm_size(ranks, &way_in.size);
  way_in.allgather = [ranks](std::span<const std::byte> mine, std::span<std::byte> all) {
    const auto size = static_cast<int>(mine.size());
    MPI_Allgather(mine.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE, ranks);
  };
  return {.bootstrap = way_in};
}

/// Each rank has its neighbour square a number, by Parley, and MPI adds the squares up.
bool sum_squares() {
  const parley::runtime runtime(through(MPI_COMM_WORLD));
  const parley::group world = runtime.world();
  const auto square = world.function("square", [](int x) { return x * x; });
  const int mine = square.call((world.rank() + 1) % world.size(), world.rank() + 1).get();
  world.quiesce().get();  // a function runs inside Parley's waits, and not inside MPI's

  int sum = 0;
  MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  const int n = world.size();
  if (world.rank() == 0) std::cout << "the first " << n << " squares add up to " << sum << '\n';
  return sum == n * (n + 1) * (2 * n + 1) / 6;
}

}  // namespace

int main(int count, char** arguments) {
  int granted = 0;
  MPI_Init_thread(&count, &arguments, MPI_THREAD_SERIALIZED, &granted);
  const bool is_right = granted >= MPI_THREAD_SERIALIZED && sum_squares();
  MPI_Finalize();
  return is_right ? 0 : 1;
}
