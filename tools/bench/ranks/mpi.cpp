// The workloads on MPI. `tools/bench/compare` compiles this file with each library's wrapper.

#include "ranks/mpi_communicator.hpp"
#include "ranks/serve.hpp"

int main(int argc, char** argv) {
  // MPI is slower with threads, so only the benchmarks that have them ask for them.
  const bool has_threads = std::any_of(argv + 1, argv + argc, [](std::string_view word) {
    return word.find("-rate") != std::string_view::npos;
  });
  int provided = 0;
  MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  try {
    if (has_threads && provided != MPI_THREAD_MULTIPLE)
      throw std::runtime_error("this MPI has no MPI_THREAD_MULTIPLE");
    parley::bench::mpi_communicator other;
    parley::bench::serve(other, {argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
