// `parley bench` and tools/bench/compare. No check depends on how fast anything is.
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test {
namespace {

command brief_bench(const command& arguments) {
  return parley_command(command{"bench", "--seconds=0.01"} + arguments);
}

command comparison(const command& arguments) {
  return command{source("tools/bench/compare"), "--build", built("")} + arguments;
}

nlohmann::json report_of(const command& words) {
  const outcome result = run(words + command{"--json"}, {.deadline = std::chrono::seconds{200}});
  CAPTURE(result);
  REQUIRE(result.status == 0);
  CHECK(result.err.empty());
  return nlohmann::json::parse(result.out);
}

void check_refused(const command& words, const std::string& cause) {
  const outcome result = run(words);
  CAPTURE(words, result);
  CHECK(result.status != 0);
  CHECK(result.out.empty());
  CHECK(occurrences(result.err, "error:") == 1);
  CHECK(contains(result.err, cause));
}

void need_two_cpus() {
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  if (CPU_COUNT(&cpus) < 2) skip("the comparison needs 2 cores");
}

TEST_CASE("every benchmark runs and gives figures") {
  const std::string name =
      GENERATE("latency", "rate", "bandwidth", "overlap", "idle", "memory", "limits", "shared-copy",
               "put", "get", "atomic", "window", "barrier", "allreduce", "alltoall", "batches",
               "slowdown", "thread-rate", "self-rate", "background-call", "span", "stencil", "call",
               "post", "string-post", "tasks", "tbb-tasks", "actors", "io-actors");
  const auto report = report_of(brief_bench({name}));
  CAPTURE(report);
  CHECK(report.at("benchmark") == name);
  CHECK(report.at("path") == "native over shm");
  CHECK(report.at("results").back().at("name") == (name == "limits" ? "socket" : name));
  for (const auto& result : report.at("results")) {
    CHECK(result.at("placements").at(0).at("median") > 0);
  }
}

TEST_CASE("collectives and windows are measured on more ranks too, and messages are not") {
  const std::string name =
      GENERATE("put", "get", "atomic", "window", "barrier", "allreduce", "alltoall");
  const auto report = report_of(brief_bench({name, "-n", "3", "--size=100"}));
  CHECK(report.at("results").at(0).at("placements").at(0).at("median") > 0);
  CHECK(contains(report.at("notes").dump(), "3 ranks"));
  check_refused(brief_bench({"latency", "-n", "3"}), "needs 2 ranks, but");
}

/// All but `overlap-call`, which MPI lacks.
command overlap_benchmarks() {
  command names;
  for (const char* each :
       {"send", "receive", "put", "get", "barrier", "broadcast", "reduce", "allreduce", "scan",
        "exclusive-scan", "gather", "scatter", "allgather", "alltoall", "reduce-scatter"}) {
    names.push_back(std::string{"overlap-"} + each);
  }
  return names;
}

/// Runs them in one job of a program of the comparison, at a small size and at a large one.
void check_overlap_runs(command job, const command& names) {
  job.emplace_back("0");
  for (const std::string& name : names) job = job + command{name + "@20", name + "@100000"};
  const outcome result = run(job, {.deadline = std::chrono::seconds{200}});
  CAPTURE(job, result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.out, "parley-series both us ") == 2 * names.size());
  CHECK(occurrences(result.out, "parley-series hidden % ") +
            occurrences(result.err, "how much of it is hidden") ==
        2 * names.size());
}

TEST_CASE("the overlap of every operation is measured, on Parley and through its MPI") {
  check_overlap_runs(parley_run(3, {built("bench/bench_parley")}),
                     overlap_benchmarks() + command{"overlap-call"});
  check_overlap_runs(parley_run(3, {built("bench/bench_mpi")}), overlap_benchmarks());
  const outcome call = run(parley_run(2, {built("bench/bench_mpi"), "0", "overlap-call"}));
  CHECK(call.status != 0);
  CHECK(contains(call.err, "needs remote functions"));
}

TEST_CASE("the overlap of every operation is measured on Open MPI") {
  if (run({"sh", "-c", "command -v mpicxx.openmpi"}).status != 0) skip("Open MPI is not installed");
  const scratch_folder folder;
  const outcome compiled =
      run({"mpicxx.openmpi", "-std=c++20", "-iquote" + source("tools/bench"),
           "-iquote" + source("include"), source("tools/bench/ranks/mpi.cpp"),
           built("tools/bench/libbench_harness.a"), "-o", folder.path("bench")},
          {.deadline = std::chrono::seconds{200}});
  CAPTURE(compiled);
  REQUIRE(compiled.status == 0);
  check_overlap_runs(
      {"mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca",
       "btl", "self,vader", "--mca", "osc", "sm", "-n", "3", folder.path("bench")},
      overlap_benchmarks());
}

TEST_CASE("an overlap benchmark takes a length of computation, and says what it cannot tell") {
  const auto bench_with = [](const std::string& length) {
    return command{"env", "BENCH_COMPUTE=" + length} + brief_bench({"overlap-allreduce"});
  };
  const auto report = report_of(bench_with("0.001us"));
  CAPTURE(report);
  std::map<std::string, double> medians;
  for (const auto& each : report.at("results")) {
    medians[each.at("name")] = each.at("placements").at(0).at("median");
  }
  CHECK(medians.at("communication") > 0);
  CHECK(medians.at("both") > 0);
  CHECK(medians.contains("compute-slowdown") != contains(report.at("notes").dump(), "slowdown"));
  check_refused(bench_with("long"), "BENCH_COMPUTE: `long` is neither a time");
}

TEST_CASE("a benchmark takes settings and a list of sizes") {
  const auto report = report_of(brief_bench({"Latency", "--size=0,13,64k", "--set=transport=tcp"}));
  CHECK(contains(report.at("path").get<std::string>(), "native over tcp"));
  std::vector<int> sizes;
  for (const auto& result : report.at("results")) sizes.push_back(result.at("bytes"));
  CHECK(sizes == std::vector{0, 13, 65536});
}

TEST_CASE("a benchmark runs as the ranks of a launcher, also on one core") {
  const std::string cpu = std::to_string(::sched_getcpu());
  const auto report =
      report_of(command{"taskset", "-c", cpu} + parley_run(2, brief_bench({"rate"})));
  CHECK(report.at("results").at(0).at("placements").at(0).at("exchange_ns").is_null());
  CHECK(contains(report.at("notes").dump(), "do not have a core each"));
}

TEST_CASE("a benchmark shows its progress on a terminal, and keeps it out of its result") {
  const detail::descriptor terminal{::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK)};
  REQUIRE(::unlockpt(terminal.get()) == 0);
  const outcome result = run(command{"sh", "-c", R"(exec "$@" 2>"$0")", ::ptsname(terminal.get())} +
                             brief_bench({"latency"}));
  std::array<char, 4096> shown{};
  REQUIRE(::read(terminal.get(), shown.data(), shown.size() - 1) > 0);
  CHECK(contains(shown.data(), "] latency, 8 B"));
  CHECK(result.out.starts_with("Path: native over shm.\n"));
}

TEST_CASE("a benchmark that is asked for wrongly gives one error") {
  check_refused(brief_bench({"latenzy"}), "latency");
  check_refused(brief_bench({"latency", "--size=8,lots"}), "`lots` is not a size");
  check_refused(brief_bench({"latency", "--size=2G"}), "1 GiB");
  check_refused(parley_command({"bench", "latency", "--seconds=0"}), "--seconds");
  check_refused(brief_bench({"latency", "--set=transport=shmm"}), "shm");
  check_refused(parley_run(3, brief_bench({"latency"})), "needs 2 ranks");
}

TEST_CASE("a comparison that is asked for wrongly gives one error") {
  check_refused(comparison({"latenzy"}), "no row `latenzy`");
  check_refused(comparison({"--rounds=1.5"}), "whole number");
  check_refused(comparison({"--seconds=nan"}), "--seconds");
  check_refused(comparison({"--seconds"}), "needs a value");
  check_refused(comparison({"--fast"}), "no option --fast");
  check_refused(comparison({"--peer=/nowhere"}), "/nowhere holds no peer");
  check_refused(comparison({"--against=nobody"}), "matches no program");
  check_refused(comparison({"--pattern=hallo", "patterns"}), "no pattern `hallo`");
  check_refused(comparison({"--patience=-1"}), "--patience");
}

TEST_CASE("the comparison runs Parley, both MPIs and UCX") {
  need_two_cpus();
  for (const char* peer : {"mpicxx.openmpi", "mpicxx.mpich", "ucx_perftest"}) {
    if (run({"sh", "-c", R"(command -v "$0")", peer}).status != 0) {
      skip(std::string{peer} + " is not installed");
    }
  }
  const auto report = report_of(
      comparison({"--rounds=1", "--patience=0", "--seconds=0.05", "latency", "tcp", "start"}));
  CAPTURE(report);
  CHECK(report.at("notes").empty());
  std::string measured;
  for (const auto& table : report.at("placements")) {
    for (const auto& row : table.at("rows")) {
      for (const auto& each : row.at("programs")) {
        measured += row.at("name").get<std::string>() + ": " + each.at("name").get<std::string>();
        // On a busy machine no sample may be steady; one that is not bracketed always counts.
        if (row.at("name") == "start") CHECK(each.at("median") > 0);
      }
    }
  }
  for (const char* expected :
       {"latency: Open MPI", "latency: MPICH", "latency: UCP", "latency: ucx_perftest",
        "tcp-latency: bare socket", "start: MPICH"}) {
    CHECK(contains(measured, expected));
  }
}

TEST_CASE("a peer that fails leaves its target open, and says why") {
  need_two_cpus();
  const scratch_folder prefix;
  ::chmod(prefix.write("bin/mpiexec", "#!/bin/sh\necho 'mpiexec (Open MPI) 0.1'\n").c_str(), 0700);
  ::chmod(prefix.write("bin/mpicxx", "#!/bin/sh\necho 'no mpi.h'; exit 3\n").c_str(), 0700);
  const auto report =
      report_of(comparison({"--peer", prefix.path(), "--against=mpi 0.1", "--rounds=1", "start"}));
  CHECK(report.at("placements").at(0).at("rows").at(0).at("verdict") == "open");
  CHECK(contains(report.at("notes").dump(),
                 "Open MPI 0.1 failed: mpicxx ended with status 3: no mpi.h"));
}

TEST_CASE("every pattern runs on Parley, and finds its data right") {
  const std::string transport = GENERATE("shm", "tcp");
  const std::string program = built("bench/bench_patterns");
  const std::string names = run({program, "--list"}).out;
  CHECK(occurrences(names, "\n") >= 40);
  const auto run_patterns = [&](const command& chosen) {
    const outcome result =
        run(parley_command(command{"run", "-n2", "--set=transport=" + transport, program, "0"} +
                           chosen),
            {.deadline = std::chrono::seconds{200}});
    CAPTURE(transport, result);
    CHECK(result.status == 0);
    return occurrences(result.out, "parley-series");
  };
  CHECK(run_patterns({}) == occurrences(names, "\n"));
  CHECK(run_patterns({"strided-memory", "match-posted", "match-unexpected"}) == 3);
  CHECK(run_patterns({"file-interleaved", "persistent-allreduce-8", "partitioned-8x256"}) == 3);
}

TEST_CASE("a peer that gives wrong data in one pattern is still compared in the others") {
  need_two_cpus();
  // This peer is Parley, with a broadcast that damages the last element.
  const scratch_folder prefix;
  const std::string damage = prefix.write("damage.c", R"(#include <mpi.h>
int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm among) {
  const int result = PMPI_Bcast(data, count, type, root, among);
  ((double*)data)[count - 1] += 1;
  return result;
})");
  REQUIRE(run(parley_command({"cc", "-shared", "-fPIC", damage, "-o", damage + ".so"})).status ==
          0);
  const std::string launcher =
      "#!/bin/sh\n[ $1 = --version ] && exec echo 'mpiexec (Open MPI) 0.2'\nshift 5\nexec env -i " +
      built("bin/parley") + " run -n2 /usr/bin/env LD_PRELOAD=" + damage + ".so " +
      built("bench/bench_patterns") + " \"$@\"\n";
  ::chmod(prefix.write("bin/mpiexec", launcher).c_str(), 0700);
  ::chmod(prefix.write("bin/mpicxx", "#!/bin/sh\n").c_str(), 0700);
  const auto report = report_of(comparison(
      {"--peer", prefix.path(), "--against=mpi 0.2 over ucx", "--rounds=1", "--patience=3",
       "--pattern=cg-classic", "--pattern=bcast-64k", "--pattern=exscan", "patterns-shm"}));
  CAPTURE(report);
  const std::string notes = report.at("notes").dump();
  CHECK(occurrences(notes, "failed") == 1);
  CHECK(contains(notes, "failed in bcast-64k"));
  CHECK(contains(notes, "got wrong data"));
  std::map<std::string, int> samples;
  for (const auto& table : report.at("placements")) {
    for (const auto& row : table.at("rows")) {
      samples[row.at("name")] += row.at("programs").at(1).at("samples").get<int>();
    }
  }
  CHECK(samples.at("patterns-shm cg-classic") > 0);
  CHECK(samples.at("patterns-shm bcast-64k") == 0);
  CHECK(samples.at("patterns-shm exscan") > 0);
}

TEST_CASE("the comparison fails when Parley does") {
  need_two_cpus();
  const outcome result = run(comparison({"--set=transport=self", "modules-start"}));
  CAPTURE(result);
  CHECK(result.status == 1);
  CHECK(contains(result.out, "Parley failed: parley ended with status 1"));
}

}  // namespace
}  // namespace parley::test
