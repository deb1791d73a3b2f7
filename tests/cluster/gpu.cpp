// Buffers on GPUs of several hosts, on the stand-in for the driver, and what a job says of them.
#include <nlohmann/json.hpp>

#include "cluster/jobs.hpp"

namespace parley::test {
namespace {

process_options on_stand_in() {
  return {.environment = {{"LD_LIBRARY_PATH", built("tests/gpu/stand_in")}},
          .deadline = std::chrono::seconds{200}};
}

}  // namespace

TEST_CASE("the suite of GPU buffers passes across hosts, and explain names each way") {
  const hosts cluster(2);
  const scratch_folder folder;
  const outcome result =
      run(parley_run(
              3, command{"--set=explain=true", "--set=counters.folder=" + folder.path("counts")} +
                     cluster.place({0, 0, 1}, {built("bin/gpu_tests"), "~[two-ranks]~[.]"})),
          on_stand_in());
  CAPTURE(result);
  REQUIRE(result.status == 0);
  const std::string said = result.out + result.err;
  for (const char* way : {"through CUDA IPC", "the other buffer is in host memory",
                          "and then the network", "cannot export managed, pooled or VMM memory"}) {
    CHECK(contains(said, way));
  }
  const auto device_counts = [&](int rank) {
    const std::string file = fmt::format("counts/rank-{}.json", rank);
    return nlohmann::json::parse(folder.read(file)).at("lanes").at(0).at("device");
  };
  CHECK(device_counts(0).at("mappings_opened") > 0);
  CHECK(device_counts(1).at("mapped").at("bytes") > 0);
  CHECK(device_counts(2).at("mapped").at("bytes") == 0);
  CHECK(device_counts(2).at("staged").at("bytes") > 0);
}

TEST_CASE("a job that asks for a kind of memory that it cannot have says so at its start") {
  const outcome without_module = run(
      parley_run(2, {"--set=memory=cuda", "--set=module_folder=/nowhere", built("bin/gpu_tests")}),
      on_stand_in());
  check_failed_once(without_module, {"memory=cuda cannot run", "cuda.no_module"});
  check_failed_once(run(parley_run(2, {"--set=memory=^host", example("ring")})), {"memory.none"});
}

}  // namespace parley::test
