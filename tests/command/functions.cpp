// What a user sees when remote functions and tasks go wrong.
#include <sstream>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace parley::test {
namespace {

outcome run_function_job(const std::string& mode, const command& settings = {}) {
  return run(parley_run(2, settings + command{program("function_job"), mode}));
}

TEST_CASE("a failure that nobody could handle ends the job with one error that names the cause") {
  const auto [mode, cause] = GENERATE(table<std::string, std::string>({
      {"post-throws", "function 'work' on rank 1 threw: ouch"},
      {"post-unknown", "function 'work' on rank 1 was not registered before quiesce"},
      {"post-differs", "function 'work' on rank 1 is void (long)"},
      {"spill", "the last to function 'drop'"},
      {"task-throws", "a spawned task failed: ouch"},
      {"post-never-runs", "function 'work' on rank 1 is not registered"},
      {"dropped-coroutine", "its future was dropped: ouch"},
      {"dropped-send", "no rank 99"},
      {"dropped-chain", "no rank 99"},
      {"dropped-call", "function 'work' on rank 1 threw: ouch"},
      {"dropped-view-call", "function 'work' on rank 1 threw: ouch"},
      {"dropped-receive", "rank 1 sent 8 bytes"},
      {"dropped-accumulate", "from offset 400"},
  }));
  const outcome result = run_function_job(mode, {"--set=function.spill=1MiB"});
  CAPTURE(result);
  CHECK(result.status == 1);
  CHECK(occurrences(result.err, "error:") == 1);
  CHECK(contains(result.err, cause));
}

TEST_CASE("a dropped future that only says that its wait was given up is no failure") {
  const outcome result = run_function_job("dropped-harmlessly");
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
}

TEST_CASE("arguments or a result beyond the limit fail that call") {
  const outcome result = run_function_job("too-large", {"--set=function.limit=64KiB"});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(contains(result.out, "the arguments of function 'work' would take 70019 bytes"));
  CHECK(contains(result.out, "the result of function 'work' would take 70010 bytes"));
}

TEST_CASE("calls to a rank that ends fail, and so does all that outlives a runtime") {
  const outcome ended = run_function_job("target-ends");
  CAPTURE(ended);
  CHECK(ended.status == 0);
  CHECK(contains(ended.out, "function 'unknown' on rank 1 is not registered"));
  CHECK(contains(ended.out, "function 'work' on rank 1"));

  const outcome outlived = run_function_job("outlive");
  CAPTURE(outlived);
  CHECK(outlived.status == 0);
  CHECK(occurrences(outlived.out, "the runtime has ended") == 3);
  CHECK(outlived.out.ends_with("\n1\n"));
}

TEST_CASE("ten million posts to a slow rank stay within the budget") {
  const std::string fabric = GENERATE("--set=transport=shm", "--set=transport=tcp");
  const outcome result = run_function_job("flood", {fabric});
  CAPTURE(result);
  REQUIRE(result.status == 0);
  long count = 0;
  long growth_kib = 0;
  std::istringstream(result.out) >> count >> growth_kib;
  CHECK(count == 10'000'000);
  CHECK(growth_kib <
        4096 +
            2048);  // the ring grows too  // the posts are 80 MB, and a target's credit is 512 KiB
}

}  // namespace
}  // namespace parley::test
