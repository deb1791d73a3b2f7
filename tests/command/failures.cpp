// `parley run --keep-going`, and finding a hang.
#include <csignal>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace parley::test::failure_tests {
namespace {

const command hanging{program("survivor"), "hangs"};

void check_reports_of_hang(const std::string& text) {
  CAPTURE(text);
  for (const char* part :
       {"rank 0: waits in Parley, with this pending [job.waiting]\n"
        "  a receive from rank 3 with tag 7\n"
        "  a post or call from rank 2, for 'only on 2' to be registered here\n"
        "  arrived, but not received: a message from rank 3 with tag 8\n",
        "rank 1: waits in Parley, with this pending [job.waiting]\n  allreduce, for rank 0\n",
        "  a call of 'only on 2' on rank 0\n",
        "rank 3: is busy outside Parley, with this pending [job.waiting]\n"
        "  a send of 1000000 bytes to rank 2 with tag 9\n"}) {
    CAPTURE(part);
    CHECK(contains(text, part));
  }
}

TEST_CASE("at --timeout each rank says what it waits for, and the job ends") {
  const std::string setting = GENERATE("progress=adaptive", "progress=manual", "messaging=ucx");
  const outcome result = run(parley_run(4, command{"--timeout=1.5", "--set=" + setting} + hanging));
  CHECK(result.status == 124);
  check_reports_of_hang(result.err);
  CHECK(result.err.ends_with("parley: error: the job has not ended within 1500ms (--timeout)\n"));
}

TEST_CASE("--timeout names the ranks that cannot speak for themselves, and spares a quick job") {
  const outcome result =
      run(parley_run(3, {"--timeout", "500ms", "sh", "-c",
                         "[ $PMI_RANK = 1 ] && exec sleep 30; exec $0", program("rank")}));
  CAPTURE(result);
  CHECK(result.status == 124);
  CHECK(contains(result.err, "rank 1: no runtime has been started"));
  CHECK(contains(result.err, "ranks 0,2: the runtime is starting"));
  CHECK(run(parley_run(2, {"--timeout=1h", example("ring")})).status == 0);

  const outcome stopped = run(parley_run(3, {"--timeout=1", program("survivor"), "stops", "20"}));
  CHECK_THAT(stopped.err, mentions("rank 1: no answer, as from a process that is stopped"));
}

TEST_CASE("at the chosen signal each rank reports, as often as it comes, and goes on") {
  process job({"sh", "-c", R"(exec "$@" 2>&1)", "sh", built("bin/parley"), "run", "-n", "4",
               "--set=hang.signal=sigusr2", program("survivor"), "hangs"});
  job.wait_for_output("started", 4);
  std::string reports;
  // A rank may not yet have begun its wait.
  for (std::size_t times = 1; times <= 3; ++times) {
    job.signal(SIGUSR2);
    reports = job.wait_for_output("[job.waiting]", 4 * times);
  }
  check_reports_of_hang(reports);
  job.signal(SIGTERM);
  CHECK(job.finish().status == 128 + SIGTERM);
}

TEST_CASE("the resilient example finishes its work after losing a worker, if the job keeps going") {
  const outcome result = run(parley_run(4, {"--keep-going", example("resilient")}));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out == "148933 primes, by 3 of 4 ranks\n");
  CHECK(result.err == "parley: warning: rank 2 was killed by SIGKILL (Killed); the others go on\n");

  const outcome by_default = run(parley_run(4, {example("resilient")}));
  CHECK(by_default.status == 128 + SIGKILL);
  CHECK(by_default.err == "parley: error: rank 2 was killed by SIGKILL (Killed)\n");
}

TEST_CASE("a rank that outlasts SIGTERM sees its operations fail, and adds no message") {
  process job(parley_run(3, {"env", "--ignore-signal=TERM", program("survivor"), "waits"}));
  const std::string out = job.wait_for_output("started", 3);
  ::kill(std::stoi(out.substr(out.find("victim ") + 7)), SIGKILL);
  const outcome result = job.finish();
  CAPTURE(result);
  CHECK(occurrences(result.out, "lost") == 2);
  CHECK(result.err == "parley: error: rank 2 was killed by SIGKILL (Killed)\n");
}

TEST_CASE("--keep-going does not hide a failure that nobody has coped with") {
  const outcome scripts = run(parley_run(
      3, {"--keep-going", "sh", "-c", "[ $PMI_RANK != 1 ] || exit 7; sleep 0.2; echo end"}));
  CHECK(scripts.status == 7);
  CHECK(scripts.out == "end\nend\n");

  const outcome unstarted = run(parley_run(
      3, {"--keep-going", "sh", "-c", "[ $PMI_RANK != 1 ] || exit 7; exec $0", example("ring")}));
  CAPTURE(unstarted);
  CHECK(unstarted.status == 7);
  CHECK(occurrences(unstarted.err, "error") == 1);
  CHECK(run(parley_run(3, {"--keep-going", program("rank"), "aborts"})).status == 42);
}

TEST_CASE("a job that has lost rank 0 is still explained") {
  const outcome result = run(
      parley_run(3, {"--keep-going", "--set=explain=true", "sh", "-c",
                     "[ $PMI_RANK != 0 ] || exec timeout -s KILL 1 $0 outlives; exec $0 outlives",
                     program("survivor")}));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.err, "3 ranks on 1 host") == 1);
}

}  // namespace
}  // namespace parley::test::failure_tests
