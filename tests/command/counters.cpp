// The counters that ranks write at exit, and what they tell of progress actors.
#include <sched.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/small_disk.hpp"
#include "support/trace.hpp"

namespace parley::test::counter_tests {
namespace {

using nlohmann::json;

struct counted : scratch_folder {
  /// Returns what the job said.
  std::string run_job(int ranks, const command& options, const command& arguments,
                      const process_options& given = {}) const {
    const outcome result =
        run(parley_run(ranks, command{"--set=counters.folder=" + path("new")} + options +
                                  command{program("laboratory")} + arguments),
            given);
    CAPTURE(result);
    REQUIRE(result.status == 0);
    return result.err;
  }

  [[nodiscard]] json of_rank(int rank) const {
    return json::parse(read("new/rank-" + std::to_string(rank) + ".json"));
  }

  [[nodiscard]] json of_actors(const char* field) const {
    const json all = of_rank(0);
    json found = json::array();
    for (const json& each : all.at("progress_actors")) found.push_back(each.at(field));
    return found;
  }
};

TEST_CASE_METHOD(counted, "each rank writes its counters as it ends") {
  const auto [setting, way] = GENERATE(table<std::string, std::string>(
      {{"transport=shm", "shm"}, {"transport=tcp", "tcp"}, {"messaging=ucx", "ucx"}}));
  CHECK(
      run_job(2, {"--set=" + setting, "--set=counters.sampling=1"}, {"trips", "1000000"}).empty());
  for (int rank = 0; rank < 2; ++rank) {
    const json all = of_rank(rank);
    CAPTURE(all);
    CHECK(all.at("format_version") == 1);
    CHECK(all.at("progress") == "adaptive");
    const json& lane = all.at("lanes").at(0);
    const json& peer = lane.at("peers").at(0);
    CHECK(peer.at("rank") == 1 - rank);
    CHECK(peer.at("path").at(way == "ucx" ? "component" : "transport") == way);
    CHECK(peer.at("sent").at("bytes") == 10'000'000);
    CHECK(peer.at("received_by_rendezvous") == 10);
    CHECK(lane.at("polls") > lane.at("empty_polls"));
    CHECK_FALSE(lane.at("latencies").empty());
    CHECK(all.at("progress_actors").at(0).at("cpu_time_ns") > 0);
  }
}

TEST_CASE_METHOD(counted, "counters say who did the work, also of windows and collectives") {
  const std::string setting = GENERATE("transport=shm", "transport=tcp", "messaging=ucx");
  run_job(2, {"--set=" + setting}, {"counted"});
  for (int rank = 0; rank < 2; ++rank) {
    const json all = of_rank(rank);
    CAPTURE(setting, all);
    const json& lane = all.at("lanes").at(0);
    const auto sum_of = [&](const char* field) {
      return lane.at("application").at(field).get<long>() +
             lane.at("background").at(field).get<long>();
    };
    const auto with_peer = [&](const std::string& way) {
      const json& peer = lane.at("peers").at(0);
      return peer.at(way).at("bytes").get<long>() +
             peer.at("active_" + way).at("bytes").get<long>();
    };
    CHECK(sum_of("polls") == lane.at("polls"));
    CHECK(sum_of("bytes_sent") == with_peer("sent"));
    CHECK(sum_of("bytes_received") == with_peer("received"));
    CHECK(all.at("progress_actors").at(0).at("done") == lane.at("background"));
    CHECK(lane.at("collectives").at("allreduce") == json{{"calls", 40}, {"bytes", 320}});
    CHECK(lane.at("collectives").at("fence").at("calls") == 2);
    CHECK(all.at("windows").at("puts") == json{{"messages", 2}, {"bytes", 16}});
    CHECK(all.at("windows").at("atomics").at("messages") == 2);
    CHECK(all.at("windows").at("gets").at("messages") == 0);
    if (rank == 0) CHECK(lane.at("application").at("time_ns") >= 90'000'000);
    if (rank == 1) CHECK(lane.at("background").at("time_ns") > 0);
  }
}

TEST_CASE_METHOD(counted,
                 "a policy sees a pending transfer, and has counters and events of its own") {
  run_job(2,
          {"--set=component_path=" + built("examples/components"), "--set=progress=bursts",
           "--set=transport=tcp", "--trace", path("trace.json")},
          {"counted"});
  CHECK(of_rank(1).at("lanes").at(0).at("custom").at("bursts.stays") > 0);
  CHECK(std::ranges::any_of(trace_file(read("trace.json")).values, [](const json& each) {
    return each.at("name") == "incoming bytes" && each.at("args").at("value") == 4'000'000;
  }));
}

TEST_CASE_METHOD(counted, "an outside algorithm wins by its priority, and runs each call") {
  run_job(2, {"--set=component_path=" + built("tests/components"), "--set=transport=tcp"},
          {"counted"});
  CHECK(of_rank(0).at("lanes").at(0).at("custom").at("linear.calls") == 40);
  run_job(2, {"--set=component_path=" + built("tests/components"), "--set=collective=builtin"},
          {"counted"});
  CHECK(of_rank(0).at("lanes").at(0).at("custom").empty());
}

TEST_CASE_METHOD(counted, "a job's counters replace all of an earlier job's, and nothing else") {
  namespace fs = std::filesystem;
  run_job(4, {}, {"spans", "0"});
  const json earlier = of_rank(0);
  fs::permissions(path("new/rank-1.json"), fs::perms::owner_read | fs::perms::owner_write);
  write("new/rank-3-kept.json", read("new/rank-3.json"));
  write("new/rank-9.json", "mine");
  CHECK(run_job(2, {}, {"spans", "0"}).empty());
  std::set<std::string> names;
  for (const fs::path& each : fs::directory_iterator(path("new"))) names.insert(each.filename());
  CHECK(names ==
        std::set<std::string>{"rank-0.json", "rank-1.json", "rank-3-kept.json", "rank-9.json"});
  CHECK(of_rank(0).at("job") == of_rank(1).at("job"));
  CHECK(of_rank(0).at("job") != earlier.at("job"));
  CHECK(fs::status(path("new/rank-1.json")).permissions() == fs::perms{0600});
}

TEST_CASE_METHOD(counted, "an earlier job's counters do not stand in for those of a lost rank") {
  run_job(3, {}, {"spans", "0"});
  process job(parley_run(
      3, {"--keep-going", "--set=counters.folder=" + path("new"), program("survivor"), "waits"}));
  const std::string out = job.wait_for_output("started", 3);
  ::kill(std::stoi(out.substr(out.find("victim ") + 7)), SIGKILL);
  job.finish();
  CHECK(of_rank(0).at("job") == of_rank(1).at("job"));
  CHECK_FALSE(std::filesystem::exists(path("new/rank-2.json")));
}

TEST_CASE_METHOD(counted, "a job does not start if another file has the name of its counters") {
  write("rank-1.json", R"({"mine": true})");
  const outcome result = run(parley_run(3, {"--set=counters.folder=" + path(), program("rank")}));
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK_FALSE(contains(result.out, "of 3"));
  CHECK(occurrences(result.err, "parley: error:") == 1);
  CHECK(contains(result.err, "rank-1.json' exists and is not"));
  CHECK(read("rank-1.json") == R"({"mine": true})");
}

TEST_CASE_METHOD(counted, "two jobs at once cannot share a folder, but a killed one frees it") {
  const command job = parley_run(2, {"--set=counters.folder=" + path("new"), program("rank")});
  process first(job + command{"waits"});
  first.wait_for_output("of 2", 2);
  const outcome second = run(job);
  CAPTURE(second);
  CHECK(second.status != 0);
  CHECK(occurrences(second.err, "parley: error:") == 1);
  CHECK(contains(second.err, "another job"));
  first.signal(SIGTERM);
  first.finish();
  CHECK(run(job).status == 0);
}

TEST_CASE("counters that find no room fail the job, and leave earlier ones whole") {
  const small_disk disk("64k");
  const command setting{"--set=counters.folder=" + disk.path()};
  REQUIRE(run(parley_run(1, setting + command{program("rank")})).status == 0);
  const std::string earlier = disk.read("rank-0.json");

  // The disk fills while the job runs.
  const outcome late = run(parley_run(
      1, setting + command{program("rank"), "starts", "cp /dev/zero " + disk.path("filler")}));
  CAPTURE(late);
  CHECK(late.status == 1);
  CHECK(contains(late.out, "of 1"));
  CHECK(contains(late.err, "No space left on device [counters.not_written]"));

  const outcome early = run(parley_run(1, setting + command{program("rank")}));
  CAPTURE(early);
  CHECK(early.status != 0);
  CHECK_FALSE(contains(early.out, "of 1"));
  CHECK(contains(early.err, "No space left on device"));
  CHECK(disk.read("rank-0.json") == earlier);
}

TEST_CASE_METHOD(counted, "lanes are dealt out to as many progress actors as are allowed") {
  const auto [setting, lanes] = GENERATE(table<std::string, std::string>({
      {"progress.actors=0", "[[0],[1],[2],[3]]"},
      {"progress.actors=1", "[[0,1,2,3]]"},
      {"progress.actors=3", "[[0,3],[1],[2]]"},
      {"progress=manual", "[]"},
  }));
  CHECK(run_job(2, {"--set=" + setting}, {"lanes", "3"}).empty());
  CHECK(of_actors("lanes").dump() == lanes);
}

// hwloc takes the made-up machine for this one, so the threads are really bound.
TEST_CASE_METHOD(counted, "a progress actor runs where it is placed, or one warning says why not") {
  cpu_set_t own;
  ::sched_getaffinity(0, sizeof own, &own);
  if (!CPU_ISSET(0, &own) || !CPU_ISSET(1, &own)) skip("it needs the CPUs 0 and 1");
  const auto machine = [](const std::string& shape) -> process_options {
    return {.environment = {{"HWLOC_SYNTHETIC", shape}, {"HWLOC_THISSYSTEM", "1"}}};
  };
  const auto place = [&](const std::string& where, const process_options& given) {
    const std::string said = run_job(1, {"--set=progress.placement=" + where, "taskset", "-c", "0"},
                                     {"lanes", "0"}, given);
    return said.empty() ? of_actors("cpus").dump() : said;
  };
  CHECK(place("any", {}) == "[[0]]");
  CHECK(place("Same_Core", {}) == "[[0]]");
  CHECK(place("sibling", machine("core:1 pu:2")) == "[[1]]");
  CHECK(place("own_core", machine("core:2 pu:1")) == "[[1]]");
  CHECK_THAT(place("sibling", machine("core:2 pu:1")),
             mentions("its core has no other hardware thread"));
  CHECK_THAT(place("own_core", machine("core:1 pu:2")), mentions("no core is free for it"));
  CHECK_THAT(place("device", {}), mentions("the job uses no network device"));
  CHECK(occurrences(run_job(3, {"--set=progress.placement=device"}, {"lanes", "2"}),
                    "[progress.no_place]") == 1);
}

}  // namespace
}  // namespace parley::test::counter_tests
