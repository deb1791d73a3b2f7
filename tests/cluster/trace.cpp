// A trace of hosts whose clocks disagree.
#include "support/trace.hpp"

#include "cluster/jobs.hpp"

namespace parley::test {
namespace {

TEST_CASE("a trace aligns the clocks of its hosts") {
  const hosts cluster(3);
  const scratch_folder folder;
  // Host N's clock is 1000 N seconds ahead.
  const command skewed{"bash", "-c",
                       R"(exec unshare --time --fork --monotonic "${HOSTNAME#host}000" "$@")", "-"};
  const outcome result = run(parley_run(
      4, command{"--trace", folder.path("trace.json")} +
             cluster.place({1, 0, 2, 2}, skewed + command{program("laboratory"), "trips", "8"})));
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

}  // namespace
}  // namespace parley::test
