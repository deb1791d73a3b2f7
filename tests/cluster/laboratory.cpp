// Traces and the placement of progress actors, where they need several hosts.
#include "cluster/jobs.hpp"
#include "support/trace.hpp"

namespace parley::test {
namespace {

TEST_CASE("a trace aligns the clocks of its hosts") {
  const hosts cluster(3);
  const scratch_folder folder;
  // Host N's clock is 1000 N seconds ahead.
  const command skewed{"bash", "-c", R"([[ $HOSTNAME = host0 ]] ||
    set -- unshare --time --fork --monotonic "${HOSTNAME#host}000" "$@"; exec "$@")",
                       "-"};
  const outcome result = run(parley_run(
      4, command{"--trace", folder.path("trace.json")} +
             cluster.place({1, 0, 2, 0}, skewed + command{program("laboratory"), "trips", "8"})));
  CAPTURE(result);
  REQUIRE(result.status == 0);
  const trace_file all(folder.read("trace.json"));
  const auto error_of = [&](int rank) -> std::int64_t {
    return all.facts.at("ranks").at(static_cast<std::size_t>(rank)).at("clock_error_ns");
  };
  CHECK(error_of(1) > 0);
  REQUIRE(all.arrows_of(1).size() == 40);
  for (const auto& [from, to] : all.arrows_of(1)) {
    CHECK(to.begin >= from.begin - error_of(from.rank) - error_of(to.rank));
    CHECK(to.begin < from.begin + 100'000'000'000);
  }
}

// hwloc takes the made-up machine for this one, so the thread is really bound.
TEST_CASE("a progress actor runs near the device that its job uses") {
  if (run({"taskset", "-c", "0", "taskset", "-c", "1", "true"}).status != 0)
    skip("it needs the CPUs 0 and 1");
  const hosts cluster(2);
  const scratch_folder folder;
  const auto object = [](const char* type, int number, int cpus, const std::string& inside = {}) {
    return fmt::format(
        R"(<object type="{0}" os_index="{1}" cpuset="{2:#x}" complete_cpuset="{2:#x}")"
        R"( nodeset="0x1" complete_nodeset="0x1">{3}</object>)",
        type, number, cpus, inside);
  };
  const std::string card = R"(<object type="OSDev" name="eth0" osdev_type="2"/>)";
  const std::string machine =
      object("Machine", 0, 3,
             object("NUMANode", 0, 3) + object("Package", 0, 1, object("PU", 0, 1)) +
                 object("Package", 1, 2, object("PU", 1, 2) + card));
  const outcome result = run(
      parley_run(
          2,
          command{"--set=progress.placement=device", "--set=counters.folder=" + folder.path()} +
              cluster.place({0, 1}, {"taskset", "-c", "0", program("laboratory"), "trips", "8"})),
      {.environment = {{"HWLOC_XMLFILE", folder.write("machine.xml", R"(<topology version="2.0">)" +
                                                                         machine + "</topology>")},
                       {"HWLOC_THISSYSTEM", "1"}}});
  CAPTURE(result);
  CHECK(result.err.empty());
  CHECK_THAT(folder.read("rank-1.json"), mentions(R"("cpus":[1])"));
}

}  // namespace
}  // namespace parley::test
