// Exits, forks, limits, exceptions and threads. tests/programs/process_life.cpp makes the checks.
#include <list>

#include "support/scratch.hpp"
#include "support/ucx.hpp"

namespace parley::test::process_life_tests {
namespace {

command in_mode(const std::string& mode) {
  return {"env", "MODE=" + mode, program("process_life")};
}

command under_limits(const std::string& limits, const command& words) {
  return command{"bash", "-c", "ulimit " + limits + R"( && exec "$@")", "bash"} + words;
}

void check_all_well(const outcome& result) {
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out == "ok\nok\n");
}

/// The option for each way that messages can take.
std::string each_way() {
  const std::string setting = GENERATE("transport=shm", "transport=tcp", "messaging=ucx");
  if (setting == "messaging=ucx") need_ucx_module();
  return "--set=" + setting;
}

TEST_CASE_METHOD(scratch_folder,
                 "a runtime or MPI works and ends in destructors and exit handlers") {
  const std::string mode = GENERATE("global", "pointer", "local-static", "other-thread",
                                    "handler-before", "handler-after");
  const command options{each_way(), "--set=counters.folder=" + path("counters"),
                        "--set=trace.folder=" + path("trace")};
  CAPTURE(mode, options);
  // Freed memory is overwritten, so that a use of it shows.
  const outcome result = run(parley_run(2, options + in_mode(mode)),
                             {.environment = {{"MALLOC_PERTURB_", "165"},
                                              {"GLIBC_TUNABLES", "glibc.malloc.tcache_count=0"}}});
  check_all_well(result);
  CHECK(result.err.empty());
  CHECK_FALSE(read("counters/rank-1.json").empty());
}

TEST_CASE("a task that calls exit gives its status, whether or not the runtime is static") {
  const std::string mode = GENERATE("exits", "task-exits");
  CHECK(run(parley_run(2, command{each_way()} + in_mode(mode))).status == 5);
}

TEST_CASE("a forked child has memory of its own, and gets an error from every call") {
  const std::string mode = GENERATE("child-memory", "child-calls", "child-mpi");
  const std::string way = each_way();
  CAPTURE(mode, way);
  check_all_well(run(parley_run(2, command{way} + in_mode(mode))));
}

TEST_CASE("a rank leaves most of a limited address space to its program") {
  check_all_well(
      run(parley_run(2, under_limits("-v 1048576 -s 200000", in_mode("address-space")))));
}

TEST_CASE("an error names the limit that is too tight, its value and the remedy") {
  const auto [limits, mode, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"-v 40000 -s 8192", "pointer", "limited to 40000 KiB (ulimit -v)"},
      {"-v 500000 -s 8192", "many-threads", "limited to 500000 KiB (ulimit -v)"},
      {"-n 5", "pointer", "limited to 5 (ulimit -n)"},
  }));
  const outcome result = run(under_limits(limits, in_mode(mode)));
  CAPTURE(limits, result);
  CHECK(result.status == 1);
  CHECK(contains(result.err, cause));
  CHECK(contains(result.err, "aise "));
}

TEST_CASE("an exception that unwinds past the runtime is shown, and fails the job") {
  const auto [mode, status] = GENERATE(table<std::string, int>(
      {{"returns-0", 1}, {"returns-7", 7}, {"rethrows", 1}, {"lingers", 1}}));
  const outcome result = run(parley_run(3, command{"--keep-going"} + in_mode(mode)));
  CAPTURE(mode, result);
  CHECK(result.status == status);
  CHECK(occurrences(result.err, "no mesh") == 1);
  CHECK(occurrences(result.err, "[job.exception]") == 1);
}

TEST_CASE("a job of one may handle an exception outside its runtime") {
  const outcome result = run(in_mode("returns-0"));
  CHECK(result.status == 0);
  CHECK(result.err == "no mesh\n");
}

TEST_CASE("a receive from any rank outlasts the others just as long as its own rank could send") {
  std::list<std::pair<std::string, process>> jobs;  // they mostly sleep
  for (const char* mode :
       {"from-thread", "from-pool", "from-background", "from-timer", "from-nobody", "funneled"}) {
    jobs.emplace_back(mode, parley_run(2, in_mode(mode)));
  }
  for (auto& [mode, job] : jobs) {
    CAPTURE(mode);
    check_all_well(job.finish());
  }
}

}  // namespace
}  // namespace parley::test::process_life_tests
