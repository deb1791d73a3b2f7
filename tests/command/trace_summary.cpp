// What a trace says of waits, and `parley trace --summary`.
#include <algorithm>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"
#include "support/trace.hpp"

namespace parley::test::summary_tests {
namespace {

using nlohmann::json;

struct summarized : scratch_folder {
  void record(int ranks, const command& options, const command& arguments) const {
    const outcome result = run(parley_run(ranks, command{"--trace", path("trace.json")} + options +
                                                     command{program("laboratory")} + arguments));
    CAPTURE(result);
    REQUIRE(result.status == 0);
  }

  static json summary_of(const std::string& trace) {
    const outcome result = run(parley_command({"trace", "--summary", "--json", trace}));
    CAPTURE(result);
    REQUIRE(result.status == 0);
    return json::parse(result.out).at("programs").at(0);
  }
};

// The times are compared with the same trace's, so no load on the machine can break this.
TEST_CASE_METHOD(summarized, "a summary names the late rank, and what the others waited for") {
  const auto [how, setting, awaited] = GENERATE(table<std::string, std::string, std::string>(
      {{"allreduce", "collective.shared_memory=always", "wait: allreduce"},
       {"allreduce", "transport=tcp", "wait: allreduce"},
       {"fence", "progress=manual", "wait: fence"},
       {"call", "messaging=ucx", "wait: call of echo on rank 1"},
       {"pool", "transport=tcp", "wait: quiesce"},
       {"lock", "transport=shm", "wait: lock on rank 0"},
       {"send", "transport=shm", "wait: send to rank 1"},
       {"chain", "transport=shm", "wait: receive from rank 2"}}));
  CAPTURE(how, setting);
  record(5, {"--set=" + setting}, {"late", how});
  const trace_file all(read("trace.json"));
  const auto waits = all.slices_of(3, "wait");
  const auto longest =
      std::ranges::max(waits, {}, [](const auto& each) { return each.end - each.begin; });
  CHECK(longest.name == awaited);
  CHECK(all.slices_of(3, "mark").at(0).name == "done");
  CHECK(all.values.size() == 5);
  if (how == "chain") CHECK(all.slices_of(3, "task").at(0).name == "relay");

  const auto planted = all.slices_of(1, "user").at(0);
  const json whole = summary_of(path("trace.json"));
  CAPTURE(whole);
  const json& late = whole.at("threads").at(1);
  const auto overlap = std::min(planted.end, longest.end) - std::max(planted.begin, longest.begin);
  CHECK(late.at("waited_for_ns") >= overlap * 9 / 10);
  CHECK(late.at("others_lost_ns") >= overlap * 2);
  CHECK(late.at("on_critical_path_ns") >= overlap * 9 / 10);
  CHECK(whole.at("threads").at(3).at("late_ns") >= overlap * 9 / 10);
  // Those that only pass the delay on are not blamed for it.
  for (const int rank : {0, 2, 3}) {
    const json& other = whole.at("threads").at(static_cast<std::size_t>(rank));
    CHECK(other.at("waited_for_ns") <= other.at("computing_ns"));
  }
  const outcome text = run(parley_command({"trace", "--summary", path("trace.json")}));
  CHECK(contains(text.out, how == "pool" ? "rank 1 computes, in " : "rank 1 computes, in planted"));
}

TEST_CASE_METHOD(summarized, "a summary of a job that did not end names the rank that never came") {
  REQUIRE(
      run(parley_run(3, {"--trace", path("trace.json"), program("laboratory"), "late", "death"}))
          .status != 0);
  const auto planted = trace_file(read("trace.json")).slices_of(1, "user").at(0);
  const json whole = summary_of(path("trace.json"));
  CAPTURE(whole);
  CHECK(std::ranges::count(whole.at("unended_ranks"), json(1)) == 1);
  CHECK(whole.at("threads").at(1).at("waited_for_ns") >= (planted.end - planted.begin) / 2);
  CHECK(whole.at("threads").at(1).at("on_critical_path_ns") >= (planted.end - planted.begin) / 2);
}

TEST_CASE_METHOD(summarized, "a put that both ranks copy is waited for as a put") {
  record(2, {"--set=window=native"}, {"puts"});
  const auto waits = trace_file(read("trace.json")).slices_of(0, "wait");
  CHECK(std::ranges::count(waits, "wait: flush", &trace_file::slice::name) == 0);
  CHECK(std::ranges::count(waits, "wait: put to rank 1", &trace_file::slice::name) > 0);
}

// Rank 0 computes until 100 and sends. Rank 1 waits from 10, runs a task from 20 to 30, and passes
// the message on at 120. Rank 2 waits from 0 until it arrives at 125. The times are microseconds.
TEST_CASE_METHOD(summarized, "a summary's figures are those of a trace that is known exactly") {
  nlohmann::ordered_json events = json::array();
  const auto add = [&](const char* category, int begin, int end,
                       const json& more = json::object()) {
    events.push_back(
        {{"ph", "X"}, {"name", category}, {"cat", category}, {"ts", begin}, {"dur", end - begin}});
    for (const auto& [key, value] : more.items()) events.back()[key] = value;
  };
  const auto begin_rank = [&](const char* name, int end) {
    events.push_back({{"ph", "M"}, {"name", "process_name"}, {"args", {{"name", name}}}});
    events.push_back({{"ph", "M"}, {"name", "thread_name"}, {"args", {{"name", "a (7)"}}}});
    add("program", 0, end);
  };
  begin_rank("rank 0 on a", 100);
  add("message", 100, 100, {{"bind_id", "0x1"}, {"flow_out", true}});
  begin_rank("rank 1 on a", 120);
  add("wait", 10, 102, {{"args", {{"operation", "receive"}, {"peer", 0}}}});
  add("task", 20, 30);
  add("message", 101, 101, {{"bind_id", "0x1"}, {"flow_in", true}});
  add("message", 120, 120, {{"bind_id", "0x3"}, {"flow_out", true}});
  begin_rank("rank 2 on a", 130);
  add("wait", 0, 125, {{"args", {{"operation", "receive"}}}});
  add("message", 124, 124, {{"bind_id", "0x3"}, {"flow_in", true}});
  write(
      "trace.json",
      nlohmann::ordered_json{{"parley", {{"format_version", 1}}}, {"traceEvents", events}}.dump());

  const json whole = summary_of(path("trace.json"));
  const auto column = [&](const char* field) {
    std::vector<int> found;
    for (const json& each : whole.at("threads")) found.push_back(each.at(field).get<int>() / 1000);
    return found;
  };
  CHECK(column("computing_ns") == std::vector{100, 38, 5});
  CHECK(column("waiting_ns") == std::vector{30, 92, 125});
  CHECK(column("waited_for_ns") == std::vector{70, 38, 5});
  CHECK(column("on_critical_path_ns") == std::vector{100, 18, 5});
  CHECK(whole.at("critical_path").at("waiting_ns") == json{{"receive", 7000}});
}

TEST_CASE_METHOD(summarized,
                 "a summary reads parts, also of release 0.1, and refuses other files") {
  CHECK(summary_of(source("tests/samples/trace-0.1")).at("threads").size() >= 2);
  record(1, {"--set=trace.buffer=64KiB"}, {"spans", "20000"});
  CHECK(summary_of(path("trace.json")).at("is_cut") == true);
  write("cut.json", read("trace.json").substr(0, 2000));
  write("other.json", R"({"traceEvents": []})");
  for (const auto& [file, complaint] :
       std::map<std::string, std::string>{{"cut.json", "cut off"},
                                          {"other.json", "no trace of Parley's"},
                                          {"absent", "cannot read"}}) {
    const outcome result = run(parley_command({"trace", "--summary", path(file)}));
    CHECK(result.status == 1);
    CHECK(contains(result.err, complaint));
  }
}

}  // namespace
}  // namespace parley::test::summary_tests
