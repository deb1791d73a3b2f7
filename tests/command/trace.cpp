// `parley run --trace` and `parley trace`.
#include "support/trace.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/small_disk.hpp"

namespace parley::test::trace_tests {
namespace {

struct traced : scratch_folder {
  outcome run_job(int ranks, const command& options, const command& arguments) const {
    return run(parley_run(ranks, command{"--trace", path("trace.json")} + options +
                                     command{program("laboratory")} + arguments));
  }

  [[nodiscard]] trace_file trace() const { return trace_file(read("trace.json")); }
  [[nodiscard]] auto files() const {
    return std::distance(std::filesystem::directory_iterator(path()), {});
  }
};

std::multiset<std::string> names_of(const std::vector<trace_file::slice>& slices) {
  std::multiset<std::string> names;
  for (const trace_file::slice& each : slices) names.insert(each.name);
  return names;
}

TEST_CASE_METHOD(traced, "a trace shows negotiation, lanes, transfers, tasks and spans") {
  const std::string fabric =
      GENERATE("--set=transport=shm", "--set=transport=tcp", "--set=messaging=ucx");
  const std::string name = "=\"a\" <b>\\ \n\t'ü'";
  const outcome result = run_job(3, {fabric}, {"everything", name});
  CAPTURE(fabric, result);
  REQUIRE(result.status == 0);
  CHECK(result.err.empty());
  CHECK(files() == 1);
  const trace_file all = trace();
  CHECK(all.facts.at("format_version") == 1);

  for (int rank = 0; rank < 3; ++rank) {
    CHECK(names_of(all.slices_of(rank, "user")) == std::multiset{name});
    CHECK(names_of(all.slices_of(rank, "function")).count("twice") == 1);
    CHECK(all.slices_of(rank, "task").size() == 1);
    CHECK(all.slices_of(rank, "task").at(0).name.starts_with("do_everything::"));
    CHECK(names_of(all.slices_of(rank, "collective")).count("quiesce") == 1);
    CHECK(names_of(all.slices_of(rank, "message")).count("transfer") == 1);
    CHECK(names_of(all.slices_of(rank, "negotiation")).count("query") > 3);
    std::map<std::string, std::set<std::string>> owners;
    for (const auto& each : all.slices_of(rank, "lane")) owners[each.track].insert(each.name);
    CHECK(owners.size() == 2);
    CHECK(owners["lane 1"].size() >= 2);
  }
  for (const auto& [tag, bytes] : std::map<int, int>{{7, 8}, {8, 1 << 20}}) {
    REQUIRE(all.arrows_of(tag).size() == 3);
    for (const auto& [from, to] : all.arrows_of(tag)) {
      CHECK(to.rank == (from.rank + 1) % 3);
      CHECK(to.arguments.at("bytes") == bytes);
    }
  }
  CHECK(std::ranges::all_of(all.arrows,
                            [](const auto& each) { return each.from.begin <= each.to.begin; }));
}

TEST_CASE_METHOD(traced, "a span's name need not be UTF-8, but has a limit") {
  REQUIRE(run_job(1, {}, {"everything", "a\xff"}).status == 0);
  CHECK(trace().slices_of(0, "user").at(0).name == "a\uFFFD");
  REQUIRE(run_job(1, {}, {"everything", std::string(1000, 'n')}).status == 0);
  CHECK(trace().slices_of(0, "user").at(0).name.size() == 1000);
  CHECK(contains(run_job(1, {}, {"everything", std::string(1001, 'n')}).err, "1000"));
}

TEST_CASE_METHOD(traced, "a full buffer says how many events it dropped") {
  const outcome result = run_job(1, {"--set=trace.buffer=256KiB"}, {"spans", "20000"});
  CAPTURE(result);
  REQUIRE(result.status == 0);
  CHECK(occurrences(result.err, "[trace.dropped]") == 1);
  const trace_file all = trace();
  const std::size_t kept = all.slices_of(0, "user").size();
  const std::size_t dropped = all.facts.at("ranks").at(0).at("dropped");
  CHECK((kept > 1000 && kept < 20000));
  CHECK((kept + dropped >= 20000 && kept + dropped < 20100));
  CHECK(contains(all.slices_of(0, "trace").at(0).name, std::to_string(dropped)));
}

TEST_CASE_METHOD(traced, "a job whose rank is killed leaves its trace, up to the end") {
  REQUIRE(run_job(3, {}, {"crash"}).status == 128 + SIGKILL);
  const trace_file all = trace();
  CHECK(all.slices_of(2, "user").at(0).arguments.at("finished") == false);
  CHECK(std::ranges::count_if(all.arrows, [](const auto& each) {
          return each.from.rank == 0 && each.to.rank == 2;
        }) > 0);
}

TEST_CASE_METHOD(traced, "parts that were recorded under any launcher are merged afterwards") {
  const command merge = parley_command({"trace", path("parts"), path("trace.json")});
  CHECK(contains(run(merge).err, "cannot read the folder"));
  REQUIRE(run({"mpiexec.hydra", "-n", "2", program("laboratory"), "trips", "8"},
              {.environment = {{"PARLEY_TRACE_FOLDER", path("parts")}}})
              .status == 0);
  REQUIRE(run(merge).status == 0);
  CHECK(trace().arrows_of(1).size() == 20);

  write("parts/rubbish.part", std::string(5000, 'x'));
  const outcome refused = run(merge);
  CHECK(refused.status == 1);
  CHECK(contains(refused.err, "rubbish.part"));
  CHECK(trace().arrows_of(1).size() == 20);
}

TEST_CASE_METHOD(traced, "the parts that release 0.1 recorded still merge") {
  REQUIRE(run(parley_command({"trace", source("tests/samples/trace-0.1"), path("trace.json")}))
              .status == 0);
  const trace_file all = trace();
  CHECK(all.arrows_of(7).size() == 2);
  CHECK(all.arrows_of(8).size() == 2);
  CHECK(all.slices_of(1, "user").at(0).name == "sample");
  CHECK(all.slices_of(1, "task").size() == 1);
}

TEST_CASE_METHOD(traced, "a trace that cannot be written is refused before the job starts") {
  for (const std::string& file : {path(), path("absent/trace.json")}) {
    const outcome result = run(parley_run(1, {"--trace", file, "echo", "started"}));
    CHECK(result.status != 0);
    CHECK(result.out.empty());
    CHECK(contains(result.err, "--trace: cannot write"));
  }
}

TEST_CASE_METHOD(traced, "a trace replaces no other kind of file") {
  write("trace.json", R"({"traceEvents": []})");
  std::filesystem::create_symlink("trace.json", path("link"));
  for (const std::string& file : {path("trace.json"), path("link")}) {
    for (const command& words :
         {parley_run(1, {"--trace", file, "echo", "started"}),
          parley_command({"trace", source("tests/samples/trace-0.1"), file})}) {
      const outcome result = run(words);
      CAPTURE(words, result);
      CHECK(result.status == 1);
      CHECK(result.out.empty());
      CHECK(contains(result.err, "is not a trace"));
    }
  }
  // Nor one that the job itself makes.
  CHECK(run(parley_run(1, {"--trace", path("late"), program("rank"), "starts",
                           "echo mine >" + path("late")}))
            .status == 1);
  CHECK(read("late") == "mine\n");
  CHECK(read("trace.json") == R"({"traceEvents": []})");
}

TEST_CASE_METHOD(traced, "a trace keeps the permissions of the last, and a link stays one") {
  namespace fs = std::filesystem;
  fs::create_symlink("real.json", path("trace.json"));
  REQUIRE(run_job(1, {}, {"spans", "1"}).status == 0);
  const auto mode = GENERATE(fs::perms{0600}, fs::perms{0664});
  fs::permissions(path("real.json"), mode);
  REQUIRE(run_job(1, {}, {"spans", "2"}).status == 0);
  CHECK(trace().slices_of(0, "user").size() == 2);
  CHECK(fs::is_symlink(path("trace.json")));
  CHECK(fs::status(path("real.json")).permissions() == mode);
  CHECK(files() == 2);
}

TEST_CASE_METHOD(traced, "a trace goes into a pipe, or after what standard output holds") {
  const auto through = [&](const std::string& script, const std::string& file) {
    return run(command{"sh", "-c", script, path("file")} +
               parley_run(1, {"--trace", file, program("laboratory"), "spans", "1"}));
  };
  REQUIRE(through(R"({ echo before; "$@"; echo after; } >"$0")", "/dev/stdout").status == 0);
  CHECK(read("file").starts_with("before\n{"));
  CHECK(read("file").ends_with("]}\nafter\n"));
  REQUIRE(::mkfifo(path("file.pipe").c_str(), 0600) == 0);
  const outcome piped = through(R"(cat "$0.pipe" & "$@"; wait)", path("file.pipe"));
  CHECK(trace_file(piped.out).slices_of(0, "user").size() == 1);
  CHECK(through(R"(TMPDIR="${0%/*}" "$@" >/dev/full)", "/dev/stdout").status == 1);
}

TEST_CASE_METHOD(traced, "the parts of two jobs are not merged into one") {
  for (const int ranks : {3, 2}) {
    REQUIRE(
        run(parley_run(ranks, {"--set=trace.folder=" + path("parts"), program("rank")})).status ==
        0);
  }
  const command merge = parley_command({"trace", path("parts"), path("trace.json")});
  for (const command& choice : {command{}, command{"--job=3"}}) {
    const outcome refused = run(merge + choice);
    CHECK(refused.status == 1);
    CHECK_THAT(refused.err, mentions("holds the parts of 2 jobs"));
    CHECK(files() == 1);
  }
  REQUIRE(run(merge + command{"--job=1"}).status == 0);
  CHECK(trace().facts.at("ranks").size() == 3);
  REQUIRE(run(merge + command{"--job=2"}).status == 0);
  CHECK(trace().facts.at("ranks").size() == 2);

  write("half/one.part", read(std::filesystem::directory_iterator(path("parts"))
                                  ->path()
                                  .lexically_relative(path())
                                  .string()));
  CHECK_THAT(run(parley_command({"trace", path("half"), path("trace.json")})).err,
             mentions("[trace.incomplete]"));
}

TEST_CASE_METHOD(traced, "each program of a rank's script has processes of its own in the trace") {
  REQUIRE(run(parley_run(2, {"--trace", path("trace.json"), "sh", "-c",
                             R"("$0" spans 1 && "$0" spans 2)", program("laboratory")}))
              .status == 0);
  CHECK(trace().slices_of(0, "user").size() == 1);
  CHECK(trace().facts.at("ranks").size() == 4);
  CHECK(occurrences(read("trace.json"), ", program 2") == 2);
}

TEST_CASE("a full disk is an error, and leaves the parts and an earlier trace whole") {
  const small_disk disk("4m");
  REQUIRE(run(parley_command({"trace", source("tests/samples/trace-0.1"), disk.path("trace.json")}))
              .status == 0);
  const std::string earlier = disk.read("trace.json");
  const auto with_buffer = [&](const std::string& size) {
    return run(parley_run(1, {"--trace", disk.path("trace.json"), "--set=trace.buffer=" + size,
                              program("laboratory"), "spans", "60000"}));
  };
  const outcome too_large = with_buffer("3MiB");
  CAPTURE(too_large);
  CHECK(too_large.status == 1);
  CHECK(contains(too_large.err, "No space left on device"));
  CHECK(contains(too_large.err, "`parley trace` can merge the parts"));
  const outcome no_room = with_buffer("32MiB");
  CAPTURE(no_room);
  CHECK(no_room.status != 0);
  CHECK(contains(no_room.err, "trace.buffer"));
  CHECK(disk.read("trace.json") == earlier);
}

}  // namespace
}  // namespace parley::test::trace_tests
