// Objects, task graphs and checkpoints in whole jobs.
#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/small_disk.hpp"

namespace parley::test::object_tests {
namespace {

command objects(int ranks, const command& options, const command& arguments) {
  return parley_run(ranks, options + command{program("object_job")} + arguments);
}

int number_after(const std::string& text, const std::string& label) {
  return std::stoi(text.substr(text.rfind(label) + label.size()));
}

TEST_CASE("a mistake that has no future ends the job, and names the collection and the key") {
  const auto [mistake, text] = GENERATE(table<std::string, std::string>({
      {"missing", "has no key 777"},
      {"twice", "already has the key 5"},
      {"throws", "threw in cell::fail of the key 6: it has 6"},
      {"unasked",
       "nobody has asked for a result that has failed: task 'fail' on rank 1 threw: on purpose"},
  }));
  const outcome result = run(objects(2, {}, {mistake}));
  CAPTURE(result);
  CHECK(result.status == 1);
  CHECK(contains(result.err, text));
  CHECK(contains(result.err, "collection 'cells'") == (mistake != "unasked"));
}

TEST_CASE("the hang report names tasks, objects and promises") {
  const outcome result = run(objects(2, {"--timeout=1.5"}, {"hangs"}));
  for (const char* part :
       {"task 'later', for its inputs", "task 'stuck', which has not answered a call of rank 0",
        "a call of collection 'cells' on rank 1",
        "cell::stall of the key 5 in collection 'cells', which is suspended",
        "a promise from object_job.cpp:"}) {
    CHECK_THAT(result.err, mentions(part));
  }
}

TEST_CASE("explain and the trace show what a balancer has moved, also one from outside") {
  const scratch_folder folder;
  const std::string name = GENERATE("refine", "greedy");
  const outcome result =
      run(objects(2,
                  {"--set=component_path=" + built("examples/components"), "--set=balancer=" + name,
                   "--set=explain=true", "--trace", folder.path("trace.json")},
                  {"moves"}));
  CAPTURE(result);
  REQUIRE(result.status == 0);
  CHECK(result.out.ends_with(" moved, to 1.0\n"));
  const std::string moved = std::to_string(std::stoi(result.out));
  CHECK(std::ranges::any_of(lines(result.err), [&](const std::string& line) {
    return contains(line, "collection 'cells'") && contains(line, ' ' + moved + ' ') &&
           contains(line, name) && contains(line, "2.00 → 1.0");
  }));
  CHECK_THAT(folder.read("trace.json"), mentions(name + " moves " + moved + " to rank 1, as "));
}

TEST_CASE("the checkpoint of format 1 opens on any number of ranks") {
  const outcome result =
      run(objects(GENERATE(1, 3), {}, {"sample", source("tests/samples/checkpoint-1")}));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(std::filesystem::exists(source("tests/samples/checkpoint-1/parley-checkpoint.json")));
}

TEST_CASE("a kill at any moment leaves the last checkpoint whole") {
  const scratch_folder folder;
  std::mt19937 random(1);
  int saved = 0;
  for (int trial = 0; trial < 20; ++trial) {
    process job(objects(1 + trial % 3, {}, {"saves", folder.path(), "100000"}));
    job.wait_for_output("saved step");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 20'000));
    job.signal(SIGKILL);  // its ranks die with the launcher
    const outcome result = job.finish();
    CAPTURE(result);
    REQUIRE(number_after(result.out, "from step ") >= saved);
    saved = number_after(result.out, "saved step ");
  }
  REQUIRE(run(objects(2, {}, {"saves", folder.path(), "1"})).status == 0);
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) <= 4);
}

TEST_CASE("a full disk leaves the last checkpoint whole, and nothing else") {
  const small_disk disk("3m");
  REQUIRE(run(objects(2, {}, {"saves", disk.path(), "1"})).status == 0);
  const auto files = std::distance(std::filesystem::directory_iterator(disk.path()), {});
  const outcome full = run(objects(3, {}, {"saves", disk.path(), "1"}));
  CHECK(full.status != 0);
  CHECK_THAT(full.err, mentions("cannot write " + disk.path("parley-data-")) &&
                           mentions("No space left on device"));
  CHECK(std::distance(std::filesystem::directory_iterator(disk.path()), {}) == files);
  disk.resize("5m");
  CHECK(run(objects(1, {}, {"saves", disk.path(), "1"})).out == "from step 1\nsaved step 2\n");
}

TEST_CASE("jobs whose ranks are killed at random moments still get the right answer") {
  const std::string mode = GENERATE("rolls-back", "repeats");
  for (int seed = 0; seed < 100; ++seed) {
    const int ranks = 3 + seed % 2;
    const outcome result = run(objects(
        ranks, {"--keep-going", seed % 4 == 3 ? "--set=transport=tcp" : "--set=transport=shm"},
        {mode, std::to_string(seed)}));
    CAPTURE(mode, seed, result);
    REQUIRE(result.status == 0);
    REQUIRE(occurrences(result.out, "done by " + std::to_string(ranks - 1)) >= 1);
  }
}

TEST_CASE("each task that is lost and not repeatable says so") {
  const outcome result = run(objects(3, {"--keep-going"}, {"loses"}));
  CAPTURE(result);
  REQUIRE(result.status == 0);
  const std::vector<std::string> said = lines(result.out);
  REQUIRE(said.size() == 6);
  CHECK(said[1].starts_with("task 'work' was lost with rank 1"));
  CHECK(said[4].starts_with(
      "the result of task 'work' was lost with rank 1, and the task is not repeatable"));
  CHECK(said[0] + said[2] + said[3] + said[5] == "5320");
}

TEST_CASE("the mesh example gets one answer on any ranks, and across a restart") {
  const scratch_folder folder;
  const outcome alone = run(parley_run(1, {example("mesh"), "45"}));
  CHECK(alone.out.ends_with(": right\n"));
  CHECK(run(parley_run(3, {example("mesh"), "25", folder.path()})).status == 0);
  CHECK(run(parley_run(2, {"--set=balancer=rotate", example("mesh"), "45", folder.path()})).out ==
        alone.out);
  CHECK(run(parley_run(3, {example("accounts"), folder.path("accounts")})).out == "ada has 15\n");
}

}  // namespace
}  // namespace parley::test::object_tests
