// `parley run` on several hosts.
#include <algorithm>
#include <csignal>
#include <random>
#include <thread>

#include "cluster/jobs.hpp"
#include "cluster/launchers.hpp"

namespace parley::test::agent_tests {
namespace {

using namespace std::chrono_literals;

struct site {
  explicit site(const std::string& via = "hydra", int count = 3)
      : cluster(count),
        starter(cluster, count, via),
        all(via.starts_with("srun")
                ? command{}
                : command{"--host", count == 2 ? "host0:2,host1:2" : "host0:2,host1:2,host2:2"}) {}

  [[nodiscard]] outcome run_on(const command& arguments, const std::string& input = "") const {
    process_options options = starter.options();
    options.input = input;
    return run(starter.start_agents(arguments), options);
  }

  /// The last character of each rank's host.
  [[nodiscard]] std::string hosts_of(const command& options) const {
    const outcome result = run_on(options + command{"sh", "-c", "echo $PMI_RANK $(hostname)"});
    std::vector<std::string> said = lines(result.out);
    std::ranges::sort(said);
    std::string order = result.err;
    for (const std::string& each : said) order += each.back();
    return order;
  }

  /// A script that prints the host's processes, but for its holder, Slurm's daemons and itself.
  static constexpr const char* residents = R"(
    for each in /proc/[0-9]*; do
      [[ $each/ns/net -ef /proc/$$/ns/net && $each != /proc/$$ && $each != /proc/$BASHPID ]] || continue
      read -r name <"$each/comm" || continue
      [[ $name == cat || $name == slurmd ]] || echo "${each#/proc/}"
    done 2>/dev/null)";

  void kill_host(int host) const {
    cluster.shell(host, fmt::format("kill -KILL $({}) 2>/dev/null || true", residents));
  }

  [[nodiscard]] bool becomes_empty(int host) const {
    for (int look = 0; look < 300; ++look) {
      if (cluster.shell(host, residents).empty()) return true;
      std::this_thread::sleep_for(100ms);
    }
    return false;
  }

  hosts cluster;
  launcher starter;
  command all;
};

void check_signals_and_statuses(const site& on) {
  process job(
      on.starter.start_agents(
          on.all +
          command{"sh", "-c",
                  "trap 'echo got' USR1; echo $PMI_RANK:$PPID; while :; do sleep 0.02; done"}),
      on.starter.options());
  const std::string said = job.wait_for_output(":", 4);
  const pid_t launcher_id = std::stoi(said.substr(said.find("0:") + 2));
  ::kill(launcher_id, SIGUSR1);
  job.wait_for_output("got", 4);
  ::kill(launcher_id, SIGTERM);
  CHECK(job.finish().status == 128 + SIGTERM);

  const outcome failed = on.run_on(
      on.all + command{"sh", "-c", "[ $PMI_RANK != 3 ] || { printf last >&2; exit 7; }; sleep 30"});
  CHECK(failed.status == 7);
  CHECK(failed.err == "last\nparley: error: rank 3 exited with status 7\n");
}

TEST_CASE("a job on several hosts behaves as one on this host, through each launcher") {
  const std::string via = GENERATE("hydra", "mpirun", "srun-none");
  CAPTURE(via);
  const site on(via, 2);
  CHECK(on.hosts_of(on.all) == "0011");
  check_transferred(on.run_on(on.all + transfer("all", 100'000)));
  check_signals_and_statuses(on);

  const outcome hung = on.run_on(on.all + command{"--timeout=3", program("survivor"), "hangs"});
  CHECK(hung.status == 124);
  CHECK_THAT(hung.err, mentions("rank 3: is busy outside Parley"));
  CHECK(on.run_on(on.all + command{"-n", "2", program("mpi_process_job"), "spawning"}).out ==
        "checked\n");

  process job(on.starter.start_agents(on.all +
                                      command{"--keep-going", program("object_job"), "rolls-back"}),
              on.starter.options());
  job.wait_for_output("saved", 4);
  on.kill_host(1);
  const outcome result = job.finish();
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.out, "done by 2") == 2);
}

TEST_CASE_METHOD(site, "ranks are dealt out as the lists of hosts and the options say") {
  const scratch_folder folder;
  const std::string open_mpi = folder.write("a",
                                            "\xEF\xBB\xBF# all of ours\r\n\r\n  HOST0  Slots = 2 "
                                            "\r\nhost1\tslots=1 max_slots=1 # small\r\nhost2");
  const std::string mpich = folder.write("b", "host2:2\rhost1 : 1\r\rhost2\r");
  for (const auto& [options, expected] : std::vector<std::pair<command, std::string>>{
           {{"--hostfile", open_mpi}, "0012"},
           {{"-machinefile", open_mpi, "-np", "7"}, "0000122"},
           {{"-f", mpich}, "2221"},
           {{"-H", "host1,host2", "-n", "4"}, "1122"},
           {{"-host", "host1:4, host2:4", "-n", "3"}, "111"},
           {{"-hosts", "host1,host2", "-ppn", "2", "-n", "5"}, "11221"},
           {{"--host=localhost:2,host1:2", "--map-by", "node"}, "0101"},
           {{"-H", "host1,host2", "--map-by", "ppr:3:node"}, "111222"},
           {{"-H", "host1", "sh", "-c", "echo 0 $(hostname)", ":", "-H", "host2:2"}, "122"}}) {
    CAPTURE(options);
    CHECK(hosts_of(options) == expected);
  }
}

TEST_CASE_METHOD(site, "input, long lines, folders and variables cross hosts") {
  std::string input;
  for (int line = 0; line < 200'000; ++line) input += std::to_string(line) + '\n';
  CHECK(run_on({"-H", "host1,host2", "cat"}, input).out == input);
  const outcome wide = run_on(
      all +
      command{"sh", "-c",
              "for i in 1 2 3 4 5; do head -c 300000 /dev/zero | tr '\\0' $PMI_RANK; echo; done"});
  CHECK(std::ranges::count_if(lines(wide.out), [](const std::string& each) {
          return each == std::string(300'000, each.front());
        }) == 30);
  CHECK(
      run_on({"-H", "host1", "-wdir", "/usr", "-x", "GIVEN=a b", "sh", "-c", "echo $(pwd) $GIVEN"})
          .out == "/usr a b\n");
  const outcome cut = run(cluster.on(0, command{"sh", "-c", R"("$@" | head -n 1)", "sh"} +
                                            starter.start_agents(all + command{"yes"})),
                          starter.options());
  CHECK(cut.out + cut.err == "y\n");
}

TEST_CASE_METHOD(site, "the ranks' variables do not reach the launchers, and name the local rank") {
  const outcome result = run_on({"-H", "host1:2,host2", "-x", "PATH=/nowhere", "-wdir", "/usr",
                                 "/usr/bin/printenv", "PMI_LOCAL_RANK", "PWD"});
  CAPTURE(result);
  CHECK(occurrences(result.out, "/usr\n") == 3);
  CHECK(occurrences(result.out, "0\n") == 2);
  CHECK(occurrences(result.out, "1\n") == 1);
  CHECK(run(cluster.on(0, command{"env", "MPIEXEC_TIMEOUT=1"} +
                              starter.start_agents({"-H", "host1", "sleep", "1.5"})),
            starter.options())
            .status == 0);
  check_failed_once(run_on({"-wdir", "/usr", "./nothing"}), {"cannot run '/usr/./nothing'"});
}

TEST_CASE_METHOD(site, "a stopped agent does not keep the job from ending") {
  // Input comes only once the agent has reported the start.
  const command stopping{"sh", "-c", "read line; kill -STOP $PPID; sleep 100"};
  CHECK(run_on(command{"-H", "host1", "--timeout", "4"} + stopping, "now\n").status == 124);
  kill_host(1);
}

TEST_CASE_METHOD(site, "a spawned rank that dies on another host is named") {
  for (int trial = 0; trial < 10; ++trial) {
    const outcome result =
        run_on({"-H", "host0,host1", "-n", "1", program("mpi_process_job"), "losing-child"});
    CAPTURE(result);
    CHECK(result.status == 137);
    CHECK(occurrences(result.err, "rank 0 of spawned job 1 was killed by SIGKILL") == 1);
  }
}

TEST_CASE_METHOD(site, "the trace has the ranks of a host that does not see its folder") {
  const scratch_folder folder;
  cluster.shell(2, "mount -t tmpfs tmpfs " + folder.path());
  check_transferred(
      run_on(all + command{"--trace", folder.path("trace.json")} + transfer("all", 100)));
  for (const char* rank : {"rank 0", "rank 2", "rank 5"})
    CHECK(contains(folder.read("trace.json"), rank));
  CHECK(cluster.shell(2, "ls " + folder.path()).empty());
}

TEST_CASE_METHOD(site, "a binary for MPICH runs across hosts on Parley") {
  const scratch_folder folder;
  const std::string text = R"(#include <mpi.h>
    #include <stdio.h>
    int main(void) {
      char name[MPI_MAX_LIBRARY_VERSION_STRING];
      int size;
      MPI_Comm host;
      MPI_Init(0, 0), MPI_Get_library_version(name, &size);
      MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host), MPI_Comm_size(host, &size);
      printf("%.5s %d\n", name, size);
      return MPI_Finalize();
    })";
  REQUIRE(run({"mpicc.mpich", folder.write("own.c", text), "-o", folder.path("own")}).status == 0);
  CHECK(occurrences(run_on(all + command{"--replace-mpi", folder.path("own")}).out, "Parle 2\n") ==
        6);
}

TEST_CASE("a host that does not exist, does not answer or cannot run the program gives one error") {
  const site on(GENERATE("hydra", "mpirun"));
  check_failed_once(on.run_on({"-H", "host1,host8", "true"}),
                    {"nothing can be started on host host8 [", "nsenter"});
  check_failed_once(on.run_on({"-H", "host1", "-wdir", "/nowhere", "true"}),
                    {"on host1: there is no folder '/nowhere'"});
  const outcome missing = on.run_on({"-H", "host0", "true", ":", "-H", "host2", "no-such-program"});
  CHECK(missing.status == 127);
  check_failed_once(missing, {"cannot run 'no-such-program' on host2"});
  on.cluster.cut_off(2);
  check_failed_once(on.run_on(on.all + command{"--set=start.timeout=2s", "true"}),
                    {"no answer from host host2 within"});
  CHECK(on.becomes_empty(1));
}

TEST_CASE_METHOD(site, "the death of a host or of the launcher ends the job everywhere") {
  process job(
      starter.start_agents(all + command{"sh", "-c", "echo started; sleep 100 & sleep 100"}),
      starter.options());
  job.wait_for_output("started", 6);
  const bool is_launcher = GENERATE(false, true);
  is_launcher ? job.signal(SIGKILL) : kill_host(2);
  const outcome result = job.finish();
  CHECK(result.status == 128 + SIGKILL);
  CHECK(result.err ==
        (is_launcher
             ? ""
             : "parley: error: host host2 is lost with ranks 4-5, since its agent has ended\n"));
  CHECK((becomes_empty(1) && becomes_empty(2)));
}

TEST_CASE_METHOD(site, "survivors finish when a whole host is killed at a random moment") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    process job(
        starter.start_agents(all + command{"--keep-going", program("object_job"), "rolls-back"}),
        starter.options());
    job.wait_for_output("saved", 6);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 30'000));
    kill_host(1 + trial % 2);
    const outcome result = job.finish();
    CAPTURE(trial, result);
    REQUIRE(result.status == 0);
    REQUIRE(occurrences(result.out, "done by 4") == 4);
    REQUIRE((becomes_empty(1) && becomes_empty(2)));
  }
}

TEST_CASE_METHOD(site, "survivors finish when a host falls silent, and its ranks are killed") {
  process job(starter.start_agents(all + command{"--keep-going", "--set=partition.timeout=3s",
                                                 program("object_job"), "rolls-back"}),
              starter.options());
  job.wait_for_output("saved", 6);
  cluster.cut_off(2);
  const outcome result = job.finish();
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.out, "done by 4") == 4);
  cluster.mend();
  CHECK(becomes_empty(2));
}

TEST_CASE_METHOD(site, "a rank on another host runs under gdb") {
  const outcome result = run_on({"-H", "host0,host1", "--debug", "1", example("ring")},
                                "break main\nrun\nbacktrace\ncontinue\n");
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(contains(result.out, " in main ()"));
  CHECK(occurrences(result.out, "received 8000 bytes") == 2);
}

}  // namespace
}  // namespace parley::test::agent_tests
