// What Parley's MPI library promises of windows beyond the standard.
#include "support/catch.hpp"
#include "support/process.hpp"

namespace parley::test::mpi_window_tests {
namespace {

std::string output_of(const std::string& mode) {
  const command settings = GENERATE(command{}, command{"--set=transport=tcp"});
  const outcome result = run(parley_run(2, settings + command{program("mpi_job"), mode}));
  CAPTURE(settings, result);
  REQUIRE(result.status == 0);
  return result.out;
}

TEST_CASE("MPI_Win_lock_all takes a rank's lock at the first access to it") {
  CHECK(output_of("lazy-locks") == "the first access has waited for 7\n");
}

// The two rings may grow by 4 MiB.
TEST_CASE("strided accesses of 8 MB take less than 7 MiB beside their buffers") {
  CHECK(output_of("strided-accesses") == "5 2 in bounded memory\n5 2 in bounded memory\n");
}

TEST_CASE("accesses that no flush follows do not pile up") {
  CHECK(output_of("many-accesses") ==
        "1 100000 100000 in bounded memory\n1 100000 100000 in bounded memory\n");
}

TEST_CASE("a rank that polls a window runs its part of a user's reduction") {
  CHECK(output_of("reduction-beside-flushes") == "the sum is 2\n");
}

}  // namespace
}  // namespace parley::test::mpi_window_tests
