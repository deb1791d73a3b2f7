// How Parley's ranks join and leave a job: under `parley run`, under Hydra, and alone.
#include <csignal>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test {
namespace {

/// A job of three in which rank 1 runs `script` instead of joining.
outcome run_with_absent_rank(const std::string& script) {
  return run(parley_run(
      3, {"bash", "-c", "[ $PMI_RANK = 1 ] || exec \"$0\"; " + script, program("rank")}));
}

command hydra(int ranks, const command& arguments) {
  if (run({"sh", "-c", "command -v mpiexec.mpich"}).status != 0) skip("MPICH is not installed");
  return command{"mpiexec.mpich",      "-launcher", "fork", "-hosts",
                 "localhost",          "-iface",    "lo",   "-n",
                 std::to_string(ranks)} +
         arguments;
}

void check_ring(const outcome& result, std::size_t ranks) {
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
  CHECK(occurrences(result.out, "received 8000 bytes") == ranks);
}

TEST_CASE("the ring runs in silence, alone and under parley run") {
  check_ring(run({example("ring")}), 1);
  for (const int ranks : {1, 2, 12}) {
    check_ring(run(parley_run(ranks, {example("ring")})), static_cast<std::size_t>(ranks));
  }
}

TEST_CASE("the ring runs under Hydra, through an inherited socket or a port") {
  const command how = GENERATE(command{}, command{"-pmi-port"});
  const outcome result = run(hydra(3, how + command{example("ring")}));
  check_ring(result, 3);
  CHECK(contains(result.out, "rank 2 of 3"));
}

TEST_CASE("any bytes can be gathered, in small and large jobs, under either launcher") {
  const int ranks = GENERATE(2, 10);
  const auto launch = GENERATE(&parley_run, &hydra);
  const outcome result = run(launch(ranks, {program("allgather")}));
  CAPTURE(ranks, result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.out, "ok\n") == static_cast<std::size_t>(ranks));
}

TEST_CASE("settings from options and from a file reach every rank") {
  static const scratch_folder folder;  // The cases are made once, and outlive each run.
  const command how =
      GENERATE(command{"--set", "bootstrap=single"}, command{"--mca", "bootstrap", "single"},
               command{"--config", folder.write("job.toml", "bootstrap = 'single'\n")});
  const outcome result = run(parley_run(2, how + command{program("rank")}));
  CAPTURE(how, result);
  CHECK(result.out == "rank 0 of 1\nrank 0 of 1\n");
}

TEST_CASE("a rank's script may run one program after another") {
  check_ring(run(parley_run(2, {"sh", "-c", "\"$0\" && \"$0\"", example("ring")})), 4);
}

TEST_CASE("a job runs inside each rank of another") {
  const outcome result = run(parley_run(2, parley_run(3, {example("ring")})));
  check_ring(result, 6);
  CHECK(occurrences(result.out, "rank 2 of 3") == 2);
}

TEST_CASE("a rank's child is not taken for the rank, and can be a job of one") {
  const outcome refused = run(parley_run(2, {program("rank"), "starts", program("rank")}));
  CAPTURE(refused);
  CHECK(refused.status == 0);
  CHECK(occurrences(refused.out, "child failed") == 2);
  CHECK(contains(refused.out + refused.err, "PARLEY_BOOTSTRAP=single"));

  const outcome alone =
      run(parley_run(2, {program("rank"), "starts", "PARLEY_BOOTSTRAP=single " + program("rank")}));
  CAPTURE(alone);
  CHECK(occurrences(alone.out, "rank 0 of 1") == 2);
  CHECK(alone.status == 0);
}

TEST_CASE("one of several ranks that cannot reach its launcher does not run as the whole job") {
  const std::string sign = GENERATE("OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "PMI_SIZE");
  const outcome several = run({program("rank")}, {.environment = {{sign, "4"}}});
  CAPTURE(several);
  CHECK(several.status != 0);
  CHECK(contains(several.out + several.err, sign));
  CHECK(run({program("rank")}, {.environment = {{sign, "1"}}}).out == "rank 0 of 1\n");
}

TEST_CASE("any launcher's sign of other ranks is an error with a remedy") {
  const command variables = GENERATE(
      command{"PALS_RANKID=1", "PALS_LOCAL_SIZE=1"}, command{"PALS_RANKID=0", "PALS_LOCAL_SIZE=2"},
      command{"PMI_RANK=0"}, command{"ALPS_APP_PE=0"},
      command{"FLUX_TASK_RANK=0", "FLUX_JOB_SIZE=2"}, command{"JSM_NAMESPACE_RANK=3"},
      command{"MV2_COMM_WORLD_SIZE=2"}, command{"MPI_LOCALNRANKS=2"}, command{"PMIX_RANK=1"},
      command{"SLURM_PROCID=1"}, command{"PALS_RANKID=1", "SLURM_STEP_NUM_TASKS=1"},
      command{"PMI_SIZE=1", "PALS_RANKID=1"});
  for (const command& words : {command{program("rank")}, parley_command({"explain"})}) {
    const outcome result = run(command{"env"} + variables + words);
    CAPTURE(variables, result);
    CHECK(result.status != 0);
    CHECK(contains(result.err, "PARLEY_BOOTSTRAP=single"));
  }
}

TEST_CASE("a launcher's job of one, and a program in a batch script, run alone") {
  const command variables = GENERATE(
      command{"PALS_RANKID=0", "PALS_NODEID=0", "PALS_LOCAL_SIZE=1", "PMI_RANK=0"},
      command{"PMI_RANK=0", "PMI_SIZE=1"}, command{"FLUX_TASK_RANK=0", "FLUX_JOB_SIZE=1"},
      command{"JSM_NAMESPACE_RANK=0", "JSM_NAMESPACE_SIZE=1", "PMIX_RANK=0"},
      command{"SLURM_NTASKS=8", "SLURM_PROCID=0"}, command{"PBS_NP=8", "LSB_DJOB_NUMPROC=8"},
      command{"PALS_RANKID=1", "PARLEY_BOOTSTRAP=single"});
  CAPTURE(variables);
  CHECK(run(command{"env"} + variables + command{program("rank")}).out == "rank 0 of 1\n");
}

TEST_CASE("a second runtime works in a job of one, and is refused clearly in a larger one") {
  CHECK(run({program("rank"), "twice"}).status == 0);
  const outcome result = run(parley_run(2, {program("rank"), "twice"}));
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(contains(result.out + result.err, "join only once"));
}

TEST_CASE("a rank that ends badly ends the job, with one message that names it and the cause") {
  const auto [mode, status, cause] = GENERATE(table<std::string, int, std::string>({
      {"killed", 128 + SIGKILL, "SIGKILL"},
      {"exits", 1, "without leaving"},
      {"throws", 9, "exception"},  // the status that its handler returns
  }));
  const outcome result = run(parley_run(3, {program("rank"), mode}));
  CAPTURE(mode, result);
  CHECK(result.status == status);
  CHECK(contains(result.out, "last words"));
  CHECK(occurrences(result.err, "parley:") == 1);
  CHECK(contains(result.err, "rank 1"));
  CHECK(contains(result.err, cause));
}

TEST_CASE("a rank that aborts sets the job's status, and the launcher adds no message") {
  const outcome result = run(parley_run(3, {program("rank"), "aborts"}));
  CAPTURE(result);
  CHECK(result.status == 42);
  CHECK(occurrences(result.err, "parley:") <= 1);
  CHECK(!contains(result.err, "exited"));
}

TEST_CASE("the status of a rank that left in good order is passed on, once the others finish") {
  const outcome result = run(parley_run(
      2, {"sh", "-c", "\"$0\" returns 5 && sleep 0.6 && echo finished", program("rank")}));
  CAPTURE(result);
  CHECK(result.status == 5);
  CHECK(contains(result.out, "finished"));
  CHECK(result.err.empty());
}

TEST_CASE("a rank that never joins does not leave the others waiting") {
  const auto [script, cause] = GENERATE(table<std::string, std::string>({
      {"exit 0", "rank 1 exited with status 0 without joining"},
      {"sleep 0.2", "rank 1 exited with status 0 without joining"},
      {"exec {PMI_FD}>&-; exec sleep 1000", "rank 1 closed its connection"},
      {"echo hello >&$PMI_FD; exec sleep 1000", "rank 1 sent 'hello'"},
  }));
  const outcome result = run_with_absent_rank(script);
  CAPTURE(script, result);
  CHECK(result.status == 1);
  CHECK(lines(result.err).size() == 1);
  CHECK(contains(result.err, cause));
}

TEST_CASE("an abort status that does not fit in a byte is still a failure") {
  CHECK(run_with_absent_rank("echo cmd=abort exitcode=256 >&$PMI_FD").status == 1);
}

TEST_CASE("ranks give up on a late one at their deadline") {
  const outcome result =
      run(parley_run(2, {"--set", "start.timeout=200ms", "sh", "-c",
                         "[ $PMI_RANK = 1 ] || exec \"$0\"; exec sleep 1000", program("rank")}));
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(contains(result.out + result.err, "start.timeout"));
}

TEST_CASE("a job that is told to stop ends in silence") {
  process job(parley_run(3, {program("rank"), "waits"}));
  job.wait_for_output("of 3", 3);
  job.signal(SIGTERM);
  const outcome result = job.finish();
  CHECK(result.status == 128 + SIGTERM);
  CHECK(result.err.empty());
}

}  // namespace
}  // namespace parley::test
