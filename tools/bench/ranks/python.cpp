// The harness as a library, through which python.py has its steps timed as the patterns' are.
// `tools/bench/compare` compiles this file with each library's wrapper.
#include <iostream>

#include "harness/turns.hpp"
#include "patterns/trial.hpp"

/// The arguments are `SECONDS NAME...`. `run` makes so many steps, and says if their data was
/// right.
extern "C" void serve_steps(int count, char** words, bool (*run)(const char* name, long steps)) {
  using namespace parley::bench;
  std::span<char*> arguments(words, static_cast<std::size_t>(count));
  const turns paced(arguments);
  const mpi_communicator world;
  mpi_communicator apart = world.branch(1 - world.rank());
  session pair(apart);
  for (const char* name : arguments.subspan(1)) {
    if (!paced.wait(&pair)) continue;
    patterns::trial job(pair, name, seconds{std::stod(arguments[0])});
    job.time_steps([&](std::size_t steps) { job.require(run(name, static_cast<long>(steps))); });
    if (world.rank() == 0) write_series(std::cout, job.result());
  }
  paced.wait(&pair);
}
