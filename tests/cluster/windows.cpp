// The choice of a window's component, and windows and collectives between hosts.
#include "support/hosts.hpp"
#include "support/rdma.hpp"
#include "support/ucx.hpp"

namespace parley::test {
namespace {

command window_job(const std::string& mode) { return {program("window_job"), mode}; }

const environment broken_ucx{{"UCX_TLS", "nonsense"}};

TEST_CASE("a thousand windows are silent, leave nothing, and say once why UCX is not used") {
  need_ucx_module();
  const hosts cluster(2);
  const auto placement = GENERATE(std::vector{0, 0, 0}, std::vector{0, 0, 1});
  const bool ucx_fails = GENERATE(false, true);
  CAPTURE(placement, ucx_fails);
  const command job =
      command{"--set=transport=^verbs"} + cluster.place(placement, window_job("many"));
  // Only an RDMA port makes UCX worth starting.
  const made_up_host host;
  if (ucx_fails) host.add({});
  process_options options{.environment = host.variables()};
  if (ucx_fails) options.environment.insert(broken_ucx.begin(), broken_ucx.end());
  // Between hosts the port is then idle, of which the job warns once.
  const outcome plain = run(parley_run(3, job), options);
  CAPTURE(plain);
  CHECK(plain.status == 0);
  CHECK(occurrences(plain.err, "parley:") == (ucx_fails && placement[2] == 1 ? 1 : 0));
  CHECK_FALSE(contains(plain.err, "window"));

  options.environment["PARLEY_WINDOW_VERBOSE"] = "10";
  const outcome result = run(parley_run(3, job), options);
  CAPTURE(result);
  CHECK(occurrences(result.err, "window/ucx") == 1);
  const char* const between_hosts = ucx_fails ? "UCX cannot start" : "only TCP";
  CHECK(has_line(result.err, {"ranks 0-2: window/ucx declined",
                              placement[2] == 0 ? "one host" : between_hosts}));
}

TEST_CASE("a named window/ucx that cannot start is one error, and fails the window on all ranks") {
  need_ucx_module();
  const command only_ucx{"--mca", "osc", "ucx"};
  const bool is_caught = GENERATE(true, false);
  const outcome result = run(parley_run(3, only_ucx + window_job(is_caught ? "caught" : "two")),
                             {.environment = broken_ucx});
  CAPTURE(result);
  CHECK(result.status == (is_caught ? 0 : 1));
  CHECK(occurrences(result.out, "failed") == (is_caught ? 6 : 0));
  CHECK(occurrences(result.err, "parley:") == 1);
  CHECK(has_line(result.err, {"error: ranks 0-2: window=ucx cannot run", "UCX cannot start"}));
}

TEST_CASE("window/shared alone refuses the program's own memory, and says why") {
  const outcome result = run(parley_run(2, command{"--mca", "osc", "sm"} + window_job("two")));
  CAPTURE(result);
  CHECK(result.status == 1);
  CHECK(has_line(result.err, {"shared", "the memory is the program's own"}));
}

/// What rank 0 logs of the transport framework's life.
std::string life_of_transport(const command& words) {
  const outcome result = run(parley_run(2, command{"--set=transport.verbose=40"} + words));
  CAPTURE(result);
  CHECK(result.status == 0);
  std::string life;
  for (const std::string& line : lines(result.err)) {
    if (line.starts_with("parley: rank 0: transport: transport is "))
      life += line.substr(line.rfind(' '));
  }
  return life;
}

TEST_CASE("under UCX messaging, transport opens with the first window and closes with the last") {
  need_ucx_module();
  const hosts cluster(2);
  const auto placement = GENERATE(std::vector{0, 0}, std::vector{0, 1});
  const auto life_in = [&](const std::string& mode) {
    return life_of_transport(command{"--mca", "pml", "ucx", "--mca", "osc", "rdma"} +
                             cluster.place(placement, window_job(mode)));
  };
  CHECK(life_in("none").empty());
  CHECK(life_in("two") == " open closed");
  CHECK(life_in("twice-two") == " open closed open closed");
}

TEST_CASE("under native messaging, transport opens once and closes once") {
  CHECK(life_of_transport(window_job("twice-two")) == " open closed");
}

TEST_CASE("a window may outlive the runtime, with operations under way") {
  need_ucx_module();
  const hosts cluster(2);
  const command settings =
      GENERATE(command{}, command{"--set=messaging=ucx"}, command{"--set=window=ucx"});
  CAPTURE(settings);
  check_silent(run(parley_run(3, settings + cluster.place({0, 0, 1}, window_job("outlives")))));
}

TEST_CASE("windows and collectives pass the conformance suite within and between hosts at once") {
  const hosts cluster(3);
  const auto placement = GENERATE(std::vector{0, 0, 1, 1, 2}, std::vector{0, 1, 0, 1});
  const command suite{built("bin/job_tests"), "[windows],[collectives]~[one-host],[hosts]"};
  const outcome result =
      run(parley_run(static_cast<int>(placement.size()), cluster.place(placement, suite)),
          {.deadline = std::chrono::minutes{2}});
  CAPTURE(placement, result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
}

}  // namespace
}  // namespace parley::test
