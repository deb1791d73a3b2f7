// `parley sweep`. No check depends on how fast anything is.
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/small_disk.hpp"

namespace parley::test::sweep_tests {
namespace {

using nlohmann::json;

template <class Folder>
struct sweep_in : Folder {
  using Folder::Folder;

  [[nodiscard]] command words(const std::string& plan, const command& options = {}) const {
    return parley_command(
        command{"sweep", this->write("plan.toml", plan), "-o", this->path("out")} + options);
  }
  [[nodiscard]] json results() const { return json::parse(this->read("out.json")); }
  [[nodiscard]] bool has(const std::string& file) const {
    return std::filesystem::exists(this->path(file));
  }
};
using sweep = sweep_in<scratch_folder>;

/// One rank of a script, which has the size in `$0`.
std::string script_plan(const std::string& script, const std::string& sizes, int repeats = 1) {
  return "ranks = 1\nrepeats = " + std::to_string(repeats) + "\nsizes = " + sizes +
         "\nprogram = ['sh', '-c', '" + script + "', '{size}']\n";
}

TEST_CASE_METHOD(sweep, "a sweep runs each cell of its grid, and stores what it ran on") {
  const outcome result = run(words(R"(
    repeats = 2
    seconds = "10ms"
    [parameters]
    transport = ["shm", "tcp"]
    [[experiment]]
    benchmarks = "latency"
    sizes = [8, "4 KiB"]
    [[experiment]]
    benchmarks = ["self-rate"]
    threads = [1, 2]
    parameters.transport = "shm"
  )"));
  CAPTURE(result);
  REQUIRE(result.status == 0);
  CHECK(result.err.empty());
  CHECK(std::distance(std::filesystem::directory_iterator(path()), {}) == 3);
  const json all = results();
  CHECK(all.at("format_version") == 1);
  CHECK_FALSE(all.at("machine").get<std::string>().empty());
  CHECK(all.at("libraries").at("CAF").is_string());
  std::multiset<std::string> cells;
  for (const json& each : all.at("runs")) {
    const std::string transport = each.at("parameters").at("transport");
    cells.insert(transport + ' ' + each.at("size").dump() + ' ' + each.at("threads").dump());
    CHECK(contains(each.at("verdict").at("paths").dump(), transport));
    for (const json& figure : each.at("figures")) CHECK(figure.at("median") > 0);
    const json& counted = each.at("counters");
    CHECK(counted.at("ranks") == 2);
    CHECK(counted.at("total").at("lanes.peers.sent.messages") > 0);
    CHECK(counted.at("files").at(0).at("rank") == 0);
    CHECK(each.at("load").at("average") >= 0);
  }
  CHECK(cells.size() == 12);
  for (const char* each :
       {"shm 8 null", "tcp 8 null", "shm 4096 null", "tcp 4096 null", "shm null 1", "shm null 2"})
    CHECK(cells.count(each) == 2);
  CHECK(read("out.csv").starts_with(R"("format_version","label",)"));
  CHECK(occurrences(read("out.csv"), "transport/tcp") >= 4);
}

TEST_CASE_METHOD(sweep, "each repeat has an order of its own, which the seed decides") {
  const std::string plan = script_plan("true", "[1, 2, 3, 4, 5, 6, 7, 8]", 2);
  const auto order = lines(run(words(plan, {"--list"})).out);
  REQUIRE(order.size() == 16);
  CHECK(std::is_permutation(order.begin(), order.begin() + 8, order.begin() + 8));
  CHECK_FALSE(std::equal(order.begin(), order.begin() + 8, order.begin() + 8));
  CHECK(lines(run(words(plan, {"--list"})).out) == order);
  CHECK(lines(run(words(plan + "seed = 2", {"--list"})).out) != order);
  CHECK(lines(run(words("\xEF\xBB\xBF\r\n" + plan + " SEED = ' 1 '\r\n", {"--list"})).out) ==
        order);
}

TEST_CASE_METHOD(sweep, "parameters are spelt as in a parameter file") {
  const std::string parameters = GENERATE(
      "[parameters]\nprogress = 'adaptive'\nprogress.adaptive.spin = '1ms'",
      "[parameters]\r\n'Progress' = 'adaptive'\r\n[parameters.progress.adaptive]\r\nspin = '1ms'",
      "parameters.progress.adaptive.spin = '1ms'\nparameters.progress = [\n['adaptive']\n]",
      "parameters.PROGRESS_ADAPTIVE_SPIN = ['2ms', '3ms']\n[[experiment]]\n"
      "[experiment.parameters]\nprogress = 'adaptive'\nprogress.adaptive.spin = '1ms'");
  const outcome result = run(words("repeats = 1\nbenchmarks = 'idle'\n" + parameters, {"--list"}));
  CAPTURE(parameters, result);
  CHECK(result.out == "Parley idle, 2 ranks, progress=adaptive, progress.adaptive.spin=1ms\n");
}

TEST_CASE_METHOD(sweep, "of two spellings of a parameter one wins, and a warning names both") {
  const auto [settings, kept, warning] = GENERATE(table<std::string, std::string, std::string>({
      {"[parameters]\ntransport = 'shm'\nbtl = 'tcp'", "btl=tcp",
       "plan.toml:4: 'transport' has no effect, because 'btl' in line 5"},
      {"[parameters]\nprogress = ['event', 'spin']\nprogress.components = 'manual'",
       "progress.components=manual", "'progress' has no effect, because 'progress.components'"},
      {"parameters.progress = 'spin'\nenvironment.PARLEY_PROGRESS = 'event'", "progress=spin",
       "'PARLEY_PROGRESS' has no effect, because 'progress'"},
  }));
  const outcome result = run(words("repeats = 1\nbenchmarks = 'idle'\n" + settings, {"--list"}));
  CHECK_THAT(result.out, mentions("2 ranks, " + kept));
  CHECK_THAT(result.err, mentions(warning));
}

TEST_CASE_METHOD(sweep, "a result line is read as it is meant, or fails its run") {
  const outcome result = run(words(R"(
    repeats = 1
    launcher = 'env'
    program = ['printf', '{line}']
    [[experiment]]
    label = 'ok'
    axes.line = ['parley-result\t5\tms\tstep', '[0] parley-result 5 ms step', ' 0: parley-result 5ms step',
                 '[1,0]<stdout>:parley-result 5 ms step', '[0] parley-series step ms 0 5 0 0',
                 '+ echo parley-result 9 ms step\nparley-result 5 ms step',
                 'parley-result 1 ms step\nparley-result 5000 us step\nparley-result 1 s step']
    [[experiment]]
    label = 'failed'
    axes.line = ['parley-result 1,5 ms step', 'parley-result 1.5D+03 ms step', 'parley-result 1 500 ms step',
                 'parley-result nan ms step', 'working... parley-result 5 ms step'])"));
  CHECK(result.status == 3);
  const json runs = results().at("runs");
  CHECK(runs.size() == 12);
  for (const json& each : runs) {
    CAPTURE(each);
    REQUIRE(each.at("status") == each.at("label"));
    if (each.at("status") != "ok") continue;
    REQUIRE(each.at("figures").size() == 1);
    CHECK(each.at("figures").at(0).at("median") == 5);
    CHECK(each.at("figures").at(0).at("unit") == "ms");
  }
}

TEST_CASE_METHOD(sweep, "a barrier's figure has no size") {
  REQUIRE(
      run(words("repeats = 1\nseconds = '10ms'\nbenchmarks = 'barrier'\nsizes = '1K'")).status ==
      0);
  CHECK(results().at("runs").at(0).at("figures").at(0).at("bytes") == 0);
}

TEST_CASE_METHOD(sweep, "a sweep is not resumed with another program or component") {
  const std::string changed = GENERATE("script", "progress-backoff.so");
  std::filesystem::copy(built("examples/components/progress-backoff.so"), path());
  // The second run kills the sweep.
  const std::string script =
      write("script", R"(echo >> "$0.log"; [ $(wc -l < "$0.log") != 2 ] || kill -KILL $PPID)");
  const std::string plan = "repeats = 2\nlauncher = 'sh'\nprogram = '" + script +
                           "'\nenvironment.PARLEY_COMPONENT_PATH = '" + path() + "'";
  REQUIRE(run(words(plan)).signal == SIGKILL);
  write(changed, read(changed) + '\n');
  const outcome refused = run(words(plan));
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, mentions(changed + "' has changed") && mentions("--restart"));
}

TEST_CASE_METHOD(sweep, "a program that changes during a sweep gets a warning") {
  const std::string script = write("script", "echo >> \"$0\"; touch -d 2001-01-01 \"$0\"\n");
  const std::string warning = "changed during the sweep";
  CHECK_THAT(run(words("repeats = 2\nlauncher = 'sh'\nprogram = '" + script + "'")).err,
             mentions(warning));
  CHECK_THAT(run(parley_command({"report", path("out.json")})).err, mentions(warning));
}

TEST_CASE_METHOD(sweep, "an axis of the user's own reaches the programs that name it") {
  REQUIRE(run(words(R"(
    repeats = 1
    launcher = 'env'
    axes.work = [3, 5]
    experiment = [{program = ['echo', 'parley-result {work} ms step']}, {program = 'true'}])"))
              .status == 0);
  const json runs = results().at("runs");
  CHECK(runs.size() == 3);
  for (const json& each : runs) {
    CHECK(each.at("counters").is_null());
    if (each.at("label") == "true") continue;
    CHECK(each.at("figures").at(0).at("median").dump() ==
          each.at("axes").at("work").get<std::string>() + ".0");
  }
  CHECK(contains(read("out.csv"), R"("axes.work")"));
  CHECK(contains(read("out.csv"), R"(,"env","echo ""parley-result {work} ms step""")"));
}

TEST_CASE_METHOD(sweep, "results hold the totals of any counters, and only the first ranks whole") {
  const std::string script = write("count", R"(for rank in $(seq 0 99); do
    printf '{"rank":%s,"lanes":[{"new":2,"most_new":%s},{"new":1}],"text":"%1000s"}' $rank $rank . \
      > "$PARLEY_COUNTERS_FOLDER/rank-$rank.json"
  done; sleep 0.1)");
  REQUIRE(run(words("repeats = 1\nlauncher = 'sh'\nprogram = '" + script + "'")).status == 0);
  const json only = results().at("runs").at(0);
  CHECK(only.at("counters").at("total") == json{{"lanes.new", 300}, {"lanes.most_new", 99}});
  CHECK(only.at("counters").at("files").size() == 15);
  CHECK(only.at("counters").at("files").at(14).at("rank") == 14);
  CHECK(only.at("load").at("other_cores").is_number());
}

TEST_CASE_METHOD(sweep, "a run that cannot hand over its counters is made without them") {
  const std::string script = write("spoil", R"(folder=$PARLEY_COUNTERS_FOLDER
    [ -z "$folder" ] || echo mine > "$folder/rank-0.json"
    exec "$@")");
  const outcome result = run(words("repeats = 1\nlauncher = ['sh', '" + script + "']\nprogram = '" +
                                   program("rank") + "'"));
  CAPTURE(result, read("out.json"));
  CHECK(result.status == 0);
  CHECK(results().at("runs").at(0).at("counters").is_null());
}

TEST_CASE_METHOD(sweep, "results identify the outside components and the program") {
  std::filesystem::copy(built("examples/components/progress-backoff.so"), path());
  const std::string script = write("script", "a");
  REQUIRE(run(words("repeats = 1\nlauncher = 'true'\nprogram = '" + script +
                    "'\nparameters.progress = 'backoff'\n"
                    "environment.PARLEY_COMPONENT_PATH = '" +
                    path() + "'"))
              .status == 0);
  const json only = results().at("runs").at(0);
  REQUIRE(only.at("components").size() == 1);
  CHECK_THAT(only.at("components").at(0).at("file"), mentions("progress-backoff.so"));
  CHECK_THAT(only.at("components").at(0).at("built_for"), mentions(results().at("parley")));
  CHECK(only.at("program_file").at("hash") == "af63dc4c8601ec8c");  // FNV-1a of "a"
  CHECK_THAT(only.at("launcher_file").at("file"), mentions("/true"));
}

TEST_CASE_METHOD(sweep, "a sweep that release 0.1 began is resumed, and keeps its runs") {
  json head = json::parse(run({"cat", source("tests/samples/results-0.1.json")}).out);
  json earlier = head.at("runs");
  earlier.erase(std::find_if(earlier.begin(), earlier.end(),
                             [](const json& each) { return each.at("point") == 0; }));
  head.erase("runs");
  std::string journal = head.dump() + '\n';
  for (const json& each : earlier) journal += each.dump() + '\n';
  write("out.journal", journal);
  const outcome result = run(words(R"(
    repeats = 1
    seconds = 0.05
    parameters.progress = ["adaptive", "manual"]
    experiment = [{benchmarks = ["latency", "bandwidth"], sizes = [8, "64K"]},
                  {benchmarks = ["overlap", "slowdown", "idle"]}])"));
  REQUIRE_THAT(result.err, mentions("13 of 14 runs are done already"));
  json runs = results().at("runs");
  CHECK(runs.back().at("counters").is_object());
  runs.erase(13);
  CHECK(runs == earlier);
  CHECK(run(parley_command({"report", path("out.json")})).status == 0);
}

TEST_CASE_METHOD(sweep, "a bad file is refused before anything runs") {
  const auto [plan, cause] = GENERATE(table<std::string, std::string>({
      {"", "has an empty grid"},
      {"benchmarks = []", "plan.toml:1: benchmarks is empty"},
      {"experiment = []", "experiment is empty"},
      {"benchmarks = 'latency'\nsises = 8", "plan.toml:2: 'sises' is no key"},
      {"benchmarks = 'latncy'", "Did you mean 'latency'?"},
      {"benchmarks = 'latency'\nsizes = -1", "sizes has a bad value"},
      {"benchmarks = 'latency'\nranks = 3", "ranks does not suit latency"},
      {"benchmarks = 'latency'\nrepeats = 0", "repeats cannot be '0'"},
      {"benchmarks = 'latency'\nrepeats = 1\nRepeats = 2", "is given twice"},
      {"benchmarks = 'latency'\nparameters.progres = 'spin'", "progres"},
      {"benchmarks = 'latency'\nparameters.progress.batch = [1, 0]", "progress.batch"},
      {"benchmarks = 'latency'\nrepeats = 5001\nsizes = [1, 2]", "the limit is 10000"},
      {"program = 'true'\nsizes = [1, 2]", "would have no effect"},
      {"program = 'true'\nlauncher = 'env'\nranks = [1, 2]", "ranks would have no effect"},
      {"program = ['echo', '{size}']", "there are no 'sizes'"},
      {"program = 'true'\naxes.work = [1, 2]", "Put {work} among"},
      {"experiment = [{program = 'true'}]\naxes.work = 1", "work would have no effect"},
      {"program = ['echo', '{size}']\nsizes = 1\naxes.size = 2", "an axis of Parley's"},
      {"benchmarks = latency", "The file is TOML"},
  }));
  const outcome result = run(words(plan));
  CAPTURE(plan, result);
  CHECK(result.status == 1);
  CHECK(contains(result.err, cause));
  CHECK_FALSE((has("out.journal") || has("out.json")));
}

TEST_CASE_METHOD(sweep,
                 "a run that crashes, fails or times out is recorded, and the sweep goes on") {
  const outcome result = run(words(R"(
    ranks = 1
    repeats = 1
    experiment = [
      {program = ['sh', '-c', 'echo dying; kill -SEGV $$'], label = 'crashed'},
      {program = ['sh', '-c', 'exit 4'], label = 'failed'},
      {program = '/absent', label = 'failed'},
      {program = ['echo', 'parley-result fast'], label = 'failed'},
      {program = ['sleep', '100'], timeout = '0.2s', label = 'timed_out'},
      {program = ['echo', 'parley-result 1.5 ms one step'], label = 'ok'},
    ])"));
  CAPTURE(result);
  CHECK(result.status == 3);
  const json runs = results().at("runs");
  REQUIRE(runs.size() == 6);
  for (const json& each : runs) {
    CHECK(each.at("status") == each.at("label"));
    CHECK(each.at("figures").size() == (each.at("status") == "ok" ? 1 : 0));
    if (each.at("status") == "crashed") CHECK_THAT(each.at("output"), mentions("dying"));
  }
  CHECK(contains(read("out.csv"), R"("one step","ms",0,,1,1.5,)"));
}

TEST_CASE_METHOD(sweep, "a sweep that is interrupted or killed resumes, and repeats no run") {
  const int signal = GENERATE(SIGINT, SIGKILL);
  // The third run signals the sweep, which is its launcher's parent.
  const std::string log = path("log");
  const std::string plan =
      script_plan("echo $0 >> " + log + "; if [ $(wc -l < " + log +
                      ") = 3 ]; then read -r _ _ _ sweep _ < /proc/$PPID/stat; kill -" +
                      std::to_string(signal) + " $sweep; sleep 100; fi",
                  "[1, 2, 3, 4, 5]");
  REQUIRE(run(words(plan)).signal == signal);
  if (signal == SIGINT) CHECK(results().at("runs").size() == 2);
  write("out.journal", read("out.journal") + R"({"point":4,"cut off)");

  CHECK_THAT(run(words(plan + "seed = 2")).err, mentions("holds the results of another sweep"));
  CHECK_THAT(run(words(plan)).err, mentions("2 of 5 runs are done already"));
  CHECK(results().at("runs").size() == 5);
  for (const std::filesystem::path& each : std::filesystem::directory_iterator(path()))
    CHECK_FALSE(each.filename().string().starts_with(".parley-"));
  CHECK(run(words(plan)).status == 0);
  CHECK(lines(read("log")).size() == 6);
  CHECK(run(words(plan, {"--restart"})).status == 0);
  CHECK(lines(read("log")).size() == 11);
}

TEST_CASE_METHOD(sweep, "a sweep replaces no other kind of file, even with --restart") {
  const std::string file = GENERATE("out.csv", "out.json", "out.journal");
  write(file, "mine\n");
  const outcome result = run(words(script_plan("touch " + path("ran"), "1"), {"--restart"}));
  CAPTURE(file, result);
  CHECK(result.status == 1);
  CHECK(contains(result.err, file + "' exists and is not"));
  CHECK(read(file) == "mine\n");
  CHECK_FALSE(has("ran"));
}

TEST_CASE_METHOD(sweep, "an earlier sweep's CSV is kept, also without its JSON file") {
  REQUIRE(run(words(script_plan("true", "1"))).status == 0);
  std::filesystem::remove(path("out.json"));
  CHECK_THAT(run(words(script_plan("true", "2"))).err, mentions("results of an earlier sweep"));
  CHECK(run(words(script_plan("true", "2"), {"--restart"})).status == 0);
}

TEST_CASE_METHOD(sweep, "a report replaces an earlier report, and nothing else") {
  const auto report_to = [&](const std::string& file) {
    return run(parley_command({"report", source("tests/samples/results-0.1.json"), "-o", file}));
  };
  CHECK(report_to(path("page.html")).status == 0);
  CHECK(report_to(path("page.html")).status == 0);
  CHECK(report_to("/dev/stdout").out == read("page.html"));
  CHECK(report_to(write("mine.html", "<!DOCTYPE html>mine")).status == 1);
  CHECK(read("mine.html") == "<!DOCTYPE html>mine");
}

TEST_CASE_METHOD(sweep, "two sweeps at once cannot write the same results") {
  // The first sweep's only run is the second sweep.
  const outcome result = run(words(script_plan(
      built("bin/parley") + " sweep " + path("plan.toml") + " -o " + path("out"), "1")));
  CHECK(result.status == 3);
  CHECK_THAT(results().at("runs").at(0).at("output"), mentions("another sweep is writing"));
}

TEST_CASE_METHOD(sweep, "each run of a sweep keeps its own counters and trace") {
  const std::string plan = "repeats = 2\nranks = 1\nprogram = '" + program("rank") + "'\n";
  const auto places = [&](const char* field) {
    std::set<std::string> found;
    const json all = results();
    for (const json& each : all.at("runs")) found.insert(each.at(field).get<std::string>());
    REQUIRE(found.size() == 2);
    return found;
  };
  SECTION("from the file and the environment") {
    const command restart =
        words(plan + "parameters.counters.folder = '" + path("counts") + "'", {"--restart"});
    for (int attempt = 0; attempt < 2; ++attempt)
      REQUIRE(run(restart, {.environment = {{"PARLEY_TRACE_FOLDER", path("parts")}}}).status == 0);
    for (const std::string& each : places("trace_folder"))
      CHECK(run(parley_command({"trace", each, path("trace.json")})).status == 0);
  }
  SECTION("from the launcher's options") {
    REQUIRE(run(words(plan + "launcher = ['" + built("bin/parley") + "', 'run', '--trace', '" +
                      path("trace.json") + "', '--set', 'counters.folder=" + path("counts") + "']"))
                .status == 0);
    for (const std::string& each : places("trace")) CHECK(std::filesystem::exists(each));
  }
  for (const std::string& each : places("counters_folder"))
    CHECK(std::filesystem::exists(each + "/rank-0.json"));
}

TEST_CASE_METHOD(sweep, "names stay text in commands, in the JSON and in the CSV") {
  const outcome result = run(words(R"plan(
    repeats = 1
    ranks = 1
    label = '=HYPERLINK("a,b")'
    benchmarks = '$(false); {ranks} <i>'
    program = ['echo', 'parley-result 1 @unit {benchmark}']
    environment.NOTE = " +1\n"
  )plan"));
  REQUIRE(result.status == 0);
  CHECK(results().at("runs").at(0).at("label") == R"x(=HYPERLINK("a,b"))x");
  CHECK_THAT(read("out.csv"), mentions(R"x(1,"'=HYPERLINK(""a,b"")","$(false); {ranks} <i>",)x"));
  CHECK_THAT(read("out.csv"), mentions("\"' +1\n\",\"$(false); {ranks} <i>\",\"'@unit\","));
}

TEST_CASE("a full disk stops a sweep with an error, and what it has measured stays") {
  const sweep_in<small_disk> disk("16k");
  const command words = disk.words(script_plan("echo parley-result $0 B size", "[1, 2, 3, 4]", 10));
  const outcome stopped = run(words);
  CAPTURE(stopped);
  CHECK(stopped.status == 1);
  CHECK(contains(stopped.err, "No space left on device"));
  const std::size_t done = occurrences(disk.read("out.journal"), "\n") - 1;
  CHECK(done > 5);
  CHECK(run(words).status == 1);

  disk.resize("1m");
  CHECK_THAT(run(words).err, mentions(std::to_string(done) + " of 40 runs are done already"));
  const std::string whole = disk.read("out.json");
  CHECK(json::parse(whole).at("runs").size() == 40);

  run({"cp", "/dev/zero", disk.path("filler")});
  CHECK(run(words + command{"--restart"}).status == 1);
  CHECK(run(parley_command({"report", disk.path("out.json")})).status == 1);
  CHECK(disk.read("out.json") == whole);
  CHECK_FALSE(disk.has("out.html"));
}

}  // namespace
}  // namespace parley::test::sweep_tests
