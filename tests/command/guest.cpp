// A runtime is a good guest in its process. tests/programs/guest.cpp makes the checks.
#include "support/catch.hpp"
#include "support/process.hpp"

namespace parley::test {
namespace {

void check_guest(const command& job, std::size_t ranks) {
  const outcome result = run(job);
  CAPTURE(job, result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
  CHECK(occurrences(result.out, "ok\n") == ranks);
}

TEST_CASE("a runtime keeps to seven threads that take no signal, sleep, and leave nothing behind") {
  const std::string check = GENERATE("threads", "signals", "interruptions", "idle", "leaks");
  const std::string transport = GENERATE("shm", "tcp");
  check_guest(parley_run(2, {"--set=transport=" + transport, program("guest"), check}), 2);
}

TEST_CASE("neither a second runtime nor a forked child disturbs the first") {
  const std::string check = GENERATE("nested", "fork");
  check_guest(parley_run(2, {program("guest"), check}), 2);
}

TEST_CASE("a job of one can start again, also after a failed start") {
  check_guest({program("guest"), "again"}, 1);
}

TEST_CASE("the application's sink takes the place of standard error, unless it throws") {
  check_guest({program("guest"), "sink"}, 1);
  const outcome result = run({program("guest"), "sink-throws"});
  CHECK(result.status == 0);
  CHECK(contains(result.err, "messaging/native chosen"));
}

TEST_CASE("the application's terminate handler stays in place") {
  CHECK(run({program("guest"), "own-handler"}).status == 33);
}

}  // namespace
}  // namespace parley::test
