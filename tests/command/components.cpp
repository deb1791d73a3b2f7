// Components that are built outside Parley, against the installed package alone.
#include <filesystem>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"
#include "support/trace.hpp"

namespace parley::test::component_tests {
namespace {

std::string output_of(const command& words) {
  const outcome result = run(
      words, {.environment = {{"PARLEY_TEST_SMALL", "1"}}, .deadline = std::chrono::seconds{200}});
  CAPTURE(words, result);
  REQUIRE(result.status == 0);
  CHECK(result.err.empty());
  return result.out;
}

TEST_CASE("the examples build against the installed package, and pass its conformance suite") {
  const scratch_folder folder;
  output_of({"cmake", "--install", built(""), "--prefix", folder.path("first")});
  std::filesystem::rename(folder.path("first"), folder.path("moved"));
  std::filesystem::copy(source("examples/components"), folder.path("own"));
  CHECK(lines(folder.read("own/backoff.cpp")).size() < 60);
  output_of({"cmake", "-S", folder.path("own"), "-B", folder.path("own/build"),
             "-DCMAKE_PREFIX_PATH=" + folder.path("moved")});
  output_of({"cmake", "--build", folder.path("own/build")});

  const std::string parley = folder.path("moved/bin/parley");
  const std::string path = "--set=component_path=" + folder.path("own/build");
  CHECK(contains(output_of({parley, "info", path}), "transport.slow.delay"));
  for (const std::string choice : {"progress=backoff", "transport=slow"}) {
    const std::string name = choice.substr(choice.find('=') + 1);
    CHECK(contains(output_of({parley, "explain", "-n", "2", path, "--set", choice}), name));
    CHECK(occurrences(output_of({parley, "run", "-n", "2", path, "--set", choice,
                                 folder.path("moved/bin/parley-conformance")}),
                      "All tests passed") == 2);
  }
  CHECK(occurrences(output_of({parley, "run", "-n", "3", path, "--set", "collective=chain",
                               folder.path("moved/bin/parley-conformance"), "[collectives]"}),
                    "All tests passed") == 3);
}

TEST_CASE("an algorithm that throws on one rank fails its collective on all") {
  const outcome result = run(
      parley_run(3, {"--set=component_path=" + built("tests/components"),
                     "--set=collective.linear.thrower=2", program("laboratory"), "late", "none"}));
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(contains(result.err, "algorithm for barrier threw on rank 2: as it was told to"));
}

TEST_CASE("ranks that have different collective components do not start") {
  const outcome result = run(parley_run(
      1, {program("laboratory"), "first", ":", "-n", "1", "env",
          "PARLEY_COMPONENT_PATH=" + built("tests/components"), program("laboratory"), "first"}));
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(contains(result.err, "[setting.differs]"));
}

const std::string examples_path = "--set=component_path=" + built("examples/components");

// Only lower bounds, which no load on the machine can break.
TEST_CASE("the slow transport holds each message back for its delay and its bandwidth") {
  const std::string limit = GENERATE("delay=5ms", "bandwidth=200KB");
  const scratch_folder folder;
  output_of(parley_run(
      2, {examples_path, "--set=transport=slow", "--set=transport.slow." + limit, "--trace",
          folder.path("trace.json"), program("laboratory"), "trips", "1000"}));
  const auto messages = trace_file(folder.read("trace.json")).arrows_of(1);
  REQUIRE(messages.size() == 20);
  for (const auto& [from, to] : messages) CHECK(to.begin - from.begin >= 4'800'000);
}

TEST_CASE("a module that is stale, or none, declines with the cause and harms no job") {
  const scratch_folder folder;
  std::filesystem::copy(built("examples/components/progress-backoff.so"), folder.path("good"));
  std::string stale = folder.read("good");
  const std::string mark = "Parley component interface ";
  stale.replace(stale.find(mark) + mark.size(), 3, "0.0");
  const auto [file, contents, cause] = GENERATE_COPY(table<std::string, std::string, std::string>({
      {"backoff", stale, "was built for Parley 0.0"},
      {"backoff", "", "holds no component"},
      {"eager", "", "does not hold progress/eager"},
  }));
  folder.write("progress-" + file + ".so", file == "eager" ? folder.read("good") : contents);
  const command job{"--set=component_path=" + folder.path(), example("ring")};
  output_of(parley_run(2, job));
  const outcome named = run(parley_run(2, command{"--set=progress=" + file} + job));
  CAPTURE(named);
  CHECK(named.status != 0);
  CHECK(occurrences(named.err, cause) == 1);
}

TEST_CASE("a folder of components that is absent, or takes a name again, is refused") {
  const scratch_folder folder;
  const auto refusal = [](const std::string& path) {
    return run(parley_run(2, {"--set=component_path=" + path, example("ring")})).err;
  };
  CHECK_THAT(refusal(folder.path("absent")), mentions("cannot read the folder"));
  folder.write("transport-tcp.so", "");
  CHECK_THAT(refusal(folder.path()), mentions("transport-tcp.so is taken"));
}

}  // namespace
}  // namespace parley::test::component_tests
