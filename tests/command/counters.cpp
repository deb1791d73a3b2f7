// The counters that ranks write at exit, and what they tell of progress actors.
#include <sched.h>

#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/small_disk.hpp"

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

TEST_CASE("counters that find no room are a warning, and leave earlier ones whole") {
  const small_disk disk("4k");
  disk.write("rank-0.json", "earlier");
  const outcome result = run(
      parley_run(1, {"--set=counters.folder=" + disk.path(), program("laboratory"), "spans", "0"}));
  CAPTURE(result);
  CHECK(contains(result.err, "No space left on device"));
  CHECK(disk.read("rank-0.json") == "earlier");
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
