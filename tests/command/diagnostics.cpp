// What real ranks print, and how they go on, when components decline, fail or find something.
#include <csignal>
#include <nlohmann/json.hpp>

#include "support/scratch.hpp"
#include "support/ucx.hpp"

namespace parley::test {
namespace {

/// Four ranks of tests/programs/faulty.cpp.
outcome with_fault(const command& fault, const command& settings = {}) {
  return run(parley_run(4, settings + command{program("faulty")} + fault));
}

/// Ranks that get `variable` without the launcher's knowledge, so that they must judge it.
outcome ring_with(const std::string& variable) {
  return run(parley_run(4, {"env", variable, example("ring")}));
}

void check_sole_message(const outcome& result, int status, const command& parts) {
  CAPTURE(result, parts);
  CHECK(result.status == status);
  CHECK(occurrences(result.err, "parley:") == 1);
  CHECK(result.err.starts_with("parley:"));
  CHECK_FALSE(contains(result.err, "terminate"));
  for (const std::string& part : parts) CHECK(contains(result.err, part));
}

TEST_CASE("a component that hangs, throws or fails on one rank gives way, in silence") {
  const auto [fault, outcome_and_cause] = GENERATE(table<std::string, std::string>({
      {"prepare-hangs", "declined: it did not answer within 500ms [probe.timeout]"},
      {"probe-hangs", "declined: it did not answer within 500ms [probe.timeout]"},
      {"probe-throws", "declined: its probe failed: ouch [probe.threw]"},
      {"activation-fails", "failed: something is odd [test.odd]"},
  }));
  const command impatient{"--set=probe.timeout=500ms"};
  const outcome quiet = with_fault({fault, "transport/shm", "1"}, impatient);
  CAPTURE(fault, quiet);
  CHECK(quiet.status == 0);
  CHECK(quiet.out == "tcp\n");
  CHECK(quiet.err.empty());

  const outcome verbose =
      with_fault({fault, "transport/shm", "1"}, impatient + command{"--set=verbose=10"});
  CAPTURE(verbose);
  CHECK(occurrences(verbose.err, "parley: rank 1: transport/shm " + outcome_and_cause + '\n') == 1);
  CHECK(occurrences(verbose.err, "parley: ranks 0,2-3: transport/shm chosen") == 1);
}

TEST_CASE("if the winning messaging fails on one rank, all ranks move to the next") {
  need_ucx_module();
  const outcome result =
      with_fault({"activation-fails", "messaging/ucx", "2"}, {"--set=messaging=ucx,native"});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out == "shm\n");
  CHECK(result.err.empty());
}

TEST_CASE("a winner's finding is one warning for the job, and only if it is really used") {
  check_sole_message(with_fault({"finds", "transport/shm", "123"}), 0,
                     {"warning: ranks 1-3: transport/shm: something is odd [test.odd]\n"
                      "  Look into it.\n"});
  check_silent(with_fault({"finds", "transport/shm", "123", "silent"}));
  CHECK(with_fault({"finds", "transport/tcp", "0123"}).err.empty());
}

TEST_CASE("what ranks report late is printed once, under any kind of progress") {
  const std::string progress = GENERATE("adaptive", "manual");
  const command traffic = GENERATE(command{}, command{"silent"});
  check_sole_message(with_fault(command{"reports", "transport/shm", "13"} + traffic,
                                {"--set=progress=" + progress}),
                     0, {"warning", "something is odd"});
}

TEST_CASE("a component that the user asked for alone, and that cannot run, is one error") {
  const std::string fault = GENERATE("probe-throws", "activation-fails");
  check_sole_message(with_fault({fault, "transport/shm", "23"}, {"--set=transport=shm"}), 1,
                     {"error: ranks 2-3: transport=shm cannot run", "'transport' unset"});
}

TEST_CASE("if nothing in a framework can run, one error lists each candidate's reason") {
  check_sole_message(
      with_fault({"activation-fails", "progress/adaptive", "12"}, {"--set=progress=^spin,event"}),
      1,
      {"error: ranks 1-2: no progress component can run", "adaptive: something is odd",
       "manual: "});
  check_sole_message(with_fault({"probe-throws", "messaging/native", "3"}), 1,
                     {"no messaging component can run", "native on rank 3", "ouch", "ucx: "});
}

TEST_CASE("ranks that cannot reach each other get one error that says which, and why") {
  check_sole_message(run(parley_run(2, {"--set=transport=self", example("ring")})), 1,
                     {"ranks 0 and 1, on one host, cannot reach each other",
                      "self: it reaches no other rank", "shm: transport=self leaves it out"});
}

TEST_CASE("ranks with different settings still agree") {
  const outcome result =
      run(parley_run(3, on_rank_1("PARLEY_TRANSPORT=tcp", {program("faulty"), "-", "-", ""})));
  CAPTURE(result);
  CHECK(result.out == "tcp\n");
  CHECK(result.err.empty());
}

TEST_CASE("a bad setting that only ranks see is one error for the job") {
  check_sole_message(ring_with("PARLEY_TRANSPORT=shmm"), 1, {"ranks 0-3", "'shm'"});
  check_sole_message(ring_with("PARLEY_VERBOSE=loud"), 1, {"ranks 0-3", "'loud'"});
  check_sole_message(ring_with("PARLEY_LOG_FILE=/nowhere/log"), 1, {"ranks 0-3", "/nowhere/log"});
  check_sole_message(run(parley_run(3, on_rank_1("PARLEY_VERBOSE=loud", {example("ring")}))), 1,
                     {"error: rank 1: ", "'loud'"});
  check_sole_message(run({example("ring")}, {.environment = {{"PARLEY_VERBOSE", "loud"}}}), 1,
                     {"'loud'"});
}

TEST_CASE("ranks with different wire versions get one error that names both") {
  check_sole_message(with_fault({"other-version", "-", "2"}), 1,
                     {"version 6 on ranks 0-1,3", "version 999 on rank 2"});
}

TEST_CASE("a connection that both ends lose ends the job with one error") {
  check_sole_message(with_fault({"loses", "transport/shm", "23"}), 1,
                     {"error: rank 2: transport/shm: rank 3 is out of reach: something is odd"});
}

TEST_CASE("an exception that nothing catches ends the job with its rank and its text") {
  check_sole_message(run(parley_run(3, {program("guest"), "throws"})), 1,
                     {"error: rank 1: uncaught exception: out of ideas"});
}

TEST_CASE("a rank whose launcher is gone does not wait for ever") {
  // A rank in a session of its own survives its launcher. It holds the lock until it ends.
  const scratch_folder folder;
  process job(parley_run(2, {"--set=log.file=" + folder.path("log"), "setsid", "--fork", "--wait",
                             "flock", "--shared", folder.path(), program("rank"), "waits"}));
  job.wait_for_output("of 2", 2);
  job.signal(SIGKILL);
  job.finish();
  CHECK(run({"flock", folder.path(), "true"}).status == 0);
  CHECK(contains(folder.read("log"), "the launcher is gone"));
}

TEST_CASE("verbosity is set for the job, a framework or a component") {
  const auto notes = [](const command& settings) {
    return run(parley_run(3, settings + command{example("ring")})).err;
  };
  const std::string all = notes({"--set=verbose=10"});
  CAPTURE(all);
  for (const char* origin :
       {"bootstrap/pmi ", "progress/manual", "messaging/ucx", "transport/shm"}) {
    CHECK(occurrences(all, "parley: ranks 0-2: " + std::string{origin}) == 1);
  }
  const std::string framework = notes({"--set=progress.verbose=10"});
  CHECK(occurrences(framework, "progress/") == lines(framework).size());
  CHECK(lines(framework).size() >= 2);
  CHECK(lines(notes({"--set=transport.tcp.verbose=10"})).size() == 1);
  CHECK_FALSE(contains(notes({"--set=verbose=10", "--set=transport.verbose=0"}), "transport/"));

  const outcome hushed =
      run(parley_run(2, {"--set=verbose=-1", "--set=transport=self", example("ring")}));
  CHECK(hushed.status == 1);
  CHECK(hushed.err.empty());
}

TEST_CASE("diagnostics go to a file, and as JSON lines in which users' text stays text") {
  const scratch_folder folder;
  const outcome filed = with_fault({"finds", "transport/shm", "12"},
                                   {"--set=log.format=json", "--set=log.file=" + folder.path("l")});
  CHECK(filed.err.empty());
  const auto warning = nlohmann::json::parse(folder.read("l"));
  CHECK(warning["severity"] == "warning");
  CHECK(warning["ranks"] == nlohmann::json{1, 2});
  CHECK(warning["origin"] == "transport/shm");
  CHECK(warning["code"] == "test.odd");
  CHECK(warning["remedy"] == "look into it");

  const outcome refused =
      run({example("ring")},
          {.environment = {{"PARLEY_LOG_FORMAT", "json"}, {"PARLEY_LOG_FILE", "/\"\xff/x"}}});
  CHECK(contains(nlohmann::json::parse(refused.err)["summary"].get<std::string>(), "/\"\uFFFD/x"));
}

TEST_CASE("explain gives the result, the paths and every candidate") {
  const outcome result = run(parley_command({"explain", "-n", "3", "--set=transport=^shm"}));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
  CHECK(result.out.starts_with("3 ranks on 1 host"));
  CHECK(has_line(result.out, {"messaging/native: tcp over loopback within a host"}));
  CHECK(has_line(result.out, {"0-2", "same host", "tcp on lo, loopback"}));
  CHECK(has_line(result.out, {"bootstrap", "pmi", "chosen"}));
  CHECK(has_line(result.out, {"shm", "declined", "transport=^shm leaves it out"}));
  CHECK(has_line(result.out, {"transport", "^shm", "--set"}));
}

TEST_CASE("explain probes more than a job does, and has the same winners") {
  const auto winners = [](const std::string& text) {
    std::vector<std::string> chosen;
    const auto whole = nlohmann::json::parse(text);
    for (const auto& framework : whole["frameworks"]) {
      for (const auto& each : framework["candidates"]) {
        // Where there is a GPU, memory/cuda is chosen too.
        if (each["outcome"] == "chosen" && each["component"] != "cuda")
          chosen.push_back(each["component"]);
      }
    }
    return chosen;
  };
  const std::vector<std::string> expected{"pmi", "adaptive", "native", "self", "shm", "host"};
  CHECK(winners(run(parley_command({"explain", "--json"})).out) == expected);
  CHECK(winners(run(parley_run(2, {"--set=explain=true", "--set=log.format=json", example("ring")}))
                    .err) == expected);
}

TEST_CASE("explain=true shows once what each path carried") {
  const command job = on_rank_1("PARLEY_TRANSPORT=tcp", {example("ring")});
  const outcome text = run(parley_run(4, command{"--set=explain=true"} + job));
  CAPTURE(text);
  CHECK(occurrences(text.err, "4 ranks on 1 host") == 1);
  CHECK(has_line(text.err, {"tcp on lo", "15.6 KiB"}));

  const auto whole = nlohmann::json::parse(
      run(parley_run(4, command{"--set=explain=true", "--set=log.format=json"} + job)).err);
  std::map<std::string, int> sent;
  for (const auto& path : whole["paths"]) sent[path["transport"]] += path["bytes_sent"].get<int>();
  CHECK(sent == std::map<std::string, int>{{"self", 0}, {"shm", 16000}, {"tcp", 16000}});
}

TEST_CASE("explain fails as the job would") {
  const outcome result = run(parley_command({"explain", "--set=transport=self"}));
  check_sole_message(result, 1, {"cannot reach each other"});
  CHECK(result.out.empty());
}

}  // namespace
}  // namespace parley::test
