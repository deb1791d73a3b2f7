// MPI's sessions, and jobs that start or find each other.
#include <algorithm>

#include "support/scratch.hpp"
#include "support/ucx.hpp"

namespace parley::test::mpi_process_tests {
namespace {

command in_mode(const std::string& mode) { return {program("mpi_process_job"), mode}; }

void check_checked(const outcome& result) {
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out == "checked\n");
  CHECK(result.err.empty());
}

TEST_CASE("jobs that are spawned or found work with the first") {
  const std::string mode = GENERATE("spawning", "nested", "staying-connected", "several-programs",
                                    "refused", "names", "joining", "sessions");
  const std::string setting =
      GENERATE("verbose=0", "transport=tcp", "progress=manual", "messaging=ucx");
  CAPTURE(mode, setting);
  if (setting == "messaging=ucx") need_ucx_module();
  check_checked(run(parley_run(3, command{"--set", setting} + in_mode(mode))));
}

TEST_CASE("spawning in a loop uses up no lanes, descriptors or threads") {
  check_checked(run(parley_run(2, in_mode("repeating")), {.deadline = std::chrono::minutes{4}}));
}

TEST_CASE("a connection that cannot be made gives an error, and the job goes on") {
  check_checked(run(parley_run(1, in_mode(GENERATE("unanswered", "out-of-lanes")))));
}

TEST_CASE("spawning without a launcher says so") {
  check_checked(run(in_mode("without-launcher")));
}

TEST_CASE("a spawned rank that dies ends all jobs, and is named") {
  const outcome result = run(parley_run(2, in_mode("losing-child")));
  CAPTURE(result);
  CHECK(result.status == 137);
  CHECK(occurrences(result.err, "rank 0 of spawned job 1 was killed by SIGKILL") == 1);
}

TEST_CASE_METHOD(scratch_folder, "a server outlives a client that dies, and serves the next") {
  process server(parley_run(2, in_mode("serving") + command{path("port")}));
  server.wait_for_output("ready");
  CHECK(run(in_mode("deserting") + command{path("port")}).status != 0);
  check_checked(run(parley_run(2, in_mode("calling") + command{path("port")})));
  const outcome served = server.finish();
  CAPTURE(served);
  CHECK(served.status == 0);
  CHECK(served.out == "ready\nchecked\n");
}

TEST_CASE("programs with colons between them are one job") {
  std::vector<std::string> said =
      lines(run(parley_run(1, in_mode("a") + command{":", "-np", "2"} + in_mode("b"))).out);
  std::ranges::sort(said);
  CHECK(said == command{"0 of 3 runs program 0: a", "1 of 3 runs program 1: b",
                        "2 of 3 runs program 1: b"});
}

}  // namespace
}  // namespace parley::test::mpi_process_tests
