// Large jobs. The hidden cases measure them, and print the figures of docs/clusters.md.
#include <algorithm>
#include <csignal>
#include <functional>
#include <sstream>

#include "cluster/jobs.hpp"
#include "cluster/launchers.hpp"

namespace parley::test::scale_tests {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

const process_options patient{.deadline = 5min};

std::vector<int> in_blocks(int ranks, int host_count) {
  std::vector<int> host_of(static_cast<std::size_t>(ranks));
  for (int rank = 0; rank < ranks; ++rank)
    host_of[static_cast<std::size_t>(rank)] = rank * host_count / ranks;
  return host_of;
}

TEST_CASE("256 ranks on one host pass a ring") {
  check_transferred(run(parley_run(256, {program("scale"), "ring"}), patient));
}

TEST_CASE("64 ranks on 8 hosts all send to each other") {
  const hosts cluster(8);
  check_transferred(run(
      parley_run(64, cluster.place(in_blocks(64, 8), {program("scale"), "alltoall"})), patient));
}

/// tests/programs/scale.cpp in MPI.
constexpr const char* peer_source = R"(
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char** arguments) {
  int rank, size;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int in[size], out[size], started = 0;
  MPI_Request requests[2 * size];
  const int is_ring = arguments[1][0] == 'r';
  for (int peer = 0; peer < size; ++peer) {
    in[peer] = peer * size + rank;
    out[peer] = rank * size + peer;
    if (!is_ring || rank == (peer + 1) % size) {
      in[peer] = -1;
      MPI_Irecv(&in[peer], 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[started++]);
    }
    if (!is_ring || peer == (rank + 1) % size) {
      MPI_Isend(&out[peer], 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[started++]);
    }
  }
  MPI_Waitall(started, requests, MPI_STATUSES_IGNORE);
  for (int peer = 0; peer < size; ++peer) {
    if (in[peer] != peer * size + rank) abort();
  }
  if (rank == 0) puts("ok");
  return MPI_Finalize();
})";

double seconds_of(const std::function<void()>& work) {
  const auto start = clock::now();
  work();
  return std::chrono::duration<double>(clock::now() - start).count();
}

double median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

/// Each pair has the ranks and the hosts.
void time_jobs(const std::vector<std::pair<int, int>>& sizes) {
  const scratch_folder folder;
  REQUIRE(
      run({"mpicc.openmpi", "-O2", folder.write("peer.c", peer_source), "-o", folder.path("peer")})
          .status == 0);
  fmt::print(
      "| ranks | hosts | pattern | `parley run` | Parley under `mpirun` | Open MPI | ratios |\n"
      "|---|---|---|---|---|---|---|\n");
  for (const auto& [ranks, host_count] : sizes) {
    const hosts cluster(host_count);
    const launcher mpirun(cluster, host_count, "mpirun");
    const launcher hydra(cluster, host_count, "hydra");
    const std::string pattern = host_count == 1 ? "ring" : "alltoall";
    const command own{program("scale"), pattern};
    // Open MPI at its best: it probes nothing else, and knows that the cores are too few.
    const command peer{"--mca", "pml",
                       "ob1",   "--mca",
                       "btl",   host_count == 1 ? "self,vader" : "self,vader,tcp",
                       "--mca", "mpi_yield_when_idle",
                       "1",     folder.path("peer"),
                       pattern};
    std::string names;
    for (int host = 0; host < host_count; ++host) names += fmt::format("host{},", host);
    const std::array contenders{
        hydra.start_agents(command{"-n", std::to_string(ranks), "--host", names} + own),
        mpirun.start(ranks, own), mpirun.start(ranks, peer)};
    std::array<std::vector<double>, 3> samples;
    for (std::size_t turn = 0; turn < 3 * contenders.size(); ++turn) {
      samples.at(turn % 3).push_back(seconds_of([&] {
        const outcome result = run(contenders.at(turn % 3), mpirun.options());
        CAPTURE(result);
        REQUIRE(result.out == "ok\n");
      }));
    }
    const double theirs = median_of(samples[2]);
    fmt::print("| {} | {} | {} | {:.2f} s | {:.2f} s | {:.2f} s | {:.2f}, {:.2f} |\n", ranks,
               host_count, pattern, median_of(samples[0]), median_of(samples[1]), theirs,
               median_of(samples[0]) / theirs, median_of(samples[1]) / theirs);
  }
}

TEST_CASE("the time of a whole short job on one host, beside Open MPI's", "[.scale]") {
  time_jobs({{8, 1}, {16, 1}, {32, 1}, {64, 1}, {128, 1}, {256, 1}});
}

TEST_CASE("the same on 8 hosts", "[.scale]") { time_jobs({{64, 8}}); }

TEST_CASE("a rank's start-up data and memory", "[.scale]") {
  fmt::print(
      "| ranks | hosts | from the launcher | memory at the start | more for each peer |\n"
      "|---|---|---|---|---|\n");
  for (const auto& [ranks, host_count] : {std::pair{8, 1},
                                          {16, 1},
                                          {32, 1},
                                          {64, 1},
                                          {128, 1},
                                          {256, 1},
                                          {64, 8},
                                          {256, 8},
                                          {64, 32}}) {
    const hosts cluster(host_count);
    const outcome result = run(
        parley_run(ranks, cluster.place(in_blocks(ranks, host_count), {program("scale"), "weigh"})),
        patient);
    CAPTURE(result);
    long bytes = 0;
    long before = 0;
    long after = 0;
    REQUIRE(std::istringstream(result.out) >> bytes >> before >> after);
    fmt::print("| {} | {} | {} B | {} KiB | {} KiB |\n", ranks, host_count, bytes, before,
               (after - before) / (ranks - 1));
  }
}

TEST_CASE("how soon a loss is known", "[.scale]") {
  const hosts cluster(3);
  const command waiting{program("survivor"), "waits"};
  const command placed = cluster.place(in_blocks(12, 3), waiting);
  const auto after_a_kill = [](const command& words, const process_options& options, bool ends) {
    std::vector<double> samples;
    while (samples.size() < 5) {
      process job(words, options);
      const std::string out = job.wait_for_output("started", 12);
      samples.push_back(seconds_of([&] {
        ::kill(std::stoi(out.substr(out.find("victim ") + 7)), SIGKILL);
        ends ? static_cast<void>(job.finish()) : static_cast<void>(job.wait_for_output("lost", 11));
      }));
      job.finish();
    }
    return fmt::format("{:.0f} ms", median_of(samples) * 1000);
  };
  fmt::print(
      "| event | until | time |\n|---|---|---|\n| a kill, with `--keep-going` | all 11 receives "
      "have failed | {} |\n",
      after_a_kill(parley_run(12, command{"--keep-going"} + placed), {}, false));
  fmt::print("| a kill, under `parley run` | the job has ended | {} |\n",
             after_a_kill(parley_run(12, placed), {}, true));
  for (const char* name : {"hydra", "mpirun", "srun-pmi2"}) {
    const hosts pair(2);
    const launcher other(pair, 2, name);
    fmt::print("| a kill, under {} | the job has ended | {} |\n", name,
               after_a_kill(other.start(12, waiting), other.options(), true));
  }

  process job(parley_run(12, command{"--keep-going"} + placed));
  job.wait_for_output("started", 12);
  cluster.shell(2, "sleep 1");
  cluster.cut_off(2);
  fmt::print(
      "| a silent partition, with `--keep-going` | all 8 receives have failed | {:.1f} s |\n",
      seconds_of([&] { job.wait_for_output("lost", 8); }));
}

}  // namespace
}  // namespace parley::test::scale_tests
