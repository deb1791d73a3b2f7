// The same binary under the launchers that clusters have.
#include "cluster/launchers.hpp"

#include <csignal>

#include "cluster/jobs.hpp"

namespace parley::test {
namespace {

std::string program_of(const std::string& launcher) {
  if (launcher.starts_with("hydra")) return "mpiexec.mpich";
  if (launcher.starts_with("srun")) return "srun";
  if (launcher == "mpirun") return "mpirun.openmpi";
  const char* const prefix = std::getenv("PARLEY_TEST_OTHER_OPEN_MPI");
  if (prefix == nullptr)
    skip("configure with -DPARLEY_OTHER_OPEN_MPI=PREFIX for a second Open MPI");
  return std::string(prefix) + "/bin/mpirun";
}

}  // namespace

launcher::launcher(const hosts& cluster, int host_count, std::string name)
    : cluster_(cluster), host_count_(host_count), name_(std::move(name)) {
  if (run({"which", program_of(name_)}).status != 0) skip(program_of(name_) + " is not installed");
  cluster.publish_names(folder_);
  options_ = {.environment = cluster.remote_shell_environment(),
              .deadline = std::chrono::minutes{2}};
  options_.environment["TMPDIR"] = folder_.path();
  if (!name_.starts_with("srun")) return;
  options_.environment["SLURM_CONF"] = folder_.path("slurm.conf");
  process_options held_open = options_;
  held_open.keep_input_open = true;
  daemons_.emplace(cluster.on(0, {source("tests/support/slurm"), folder_.path()}), held_open);
  daemons_->wait_for_output("ready");
}

command launcher::start(int ranks, const command& program, int spare_slots) const {
  const std::string shell = source("tests/support/remote-shell");
  std::string slots;
  for (int host = 0; host < host_count_; ++host) {
    slots += fmt::format("{}host{}:{}", host == 0 ? "" : ",", host,
                         (ranks + spare_slots + host_count_ - 1) / host_count_);
  }
  command words{program_of(name_), "-n", std::to_string(ranks)};
  if (name_.starts_with("hydra")) {
    words = words + command{"-launcher", "rsh", "-launcher-exec", shell, "-hosts", slots};
    if (name_ == "hydra-port") words.insert(words.begin() + 1, "-pmi-port");
  } else if (name_.starts_with("srun")) {
    words = words + command{"--mpi=" + name_.substr(5), "-N", std::to_string(host_count_)};
  } else {
    const command agent = name_ == "mpirun" ? command{"--mca", "plm_rsh_agent", shell}
                                            : command{"--prtemca", "plm_ssh_agent", shell};
    words = words + agent + command{"--allow-run-as-root", "--bind-to", "none", "--host", slots};
  }
  return cluster_.on(0, words + program);
}

command launcher::start_agents(const command& arguments) const {
  const std::string shell = source("tests/support/remote-shell");
  if (name_.starts_with("srun")) {
    return cluster_.on(0, command{"salloc", "--quiet", "--nodes", std::to_string(host_count_),
                                  "--ntasks-per-node=2"} +
                              parley_command({"run"}) + arguments);
  }
  return cluster_.on(0,
                     command{"env", "HYDRA_LAUNCHER=rsh", "HYDRA_LAUNCHER_EXEC=" + shell,
                             "OMPI_MCA_plm_rsh_agent=" + shell, "PRTE_MCA_plm_ssh_agent=" + shell} +
                         parley_command({"run", "--via", name_}) + arguments);
}

namespace launcher_tests {
namespace {

void check_runs(const launcher& starter) {
  // Beyond 8 ranks the values go up a tree, and addresses are looked up one by one.
  for (const int ranks : {4, 12}) {
    CAPTURE(ranks);
    const outcome result = run(starter.start(ranks, transfer("all", 100'000)), starter.options());
    CAPTURE(result);
    CHECK(result.status == 0);
    CHECK(result.out == "ok\n");
    CHECK(!contains(result.err, "parley"));
  }
}

void check_child_stays_out(const launcher& starter) {
  const outcome result =
      run(starter.start(2, {program("rank"), "starts", program("rank")}), starter.options());
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(occurrences(result.out, " of 2") == 2);
  CHECK(occurrences(result.out, "child failed") == 2);
  CHECK(occurrences(result.err, "A rank's child is not part of the job") == 2);
}

void check_death_ends_job(const launcher& starter) {
  process job(starter.start(4, {program("survivor"), "waits"}), starter.options());
  const std::string out = job.wait_for_output("started", 4);
  ::kill(std::stoi(out.substr(out.find("victim ") + 7)), SIGKILL);
  const outcome result = job.finish();
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(!contains(result.err, "wrong data"));
}

void check_all(const launcher& starter) {
  check_runs(starter);
  check_child_stays_out(starter);
  check_death_ends_job(starter);
}

void check_refuses_to_run_alone(const outcome& result, const std::string& hint) {
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(!contains(result.out, "of 1"));
  CHECK(contains(result.err, "no bootstrap component can run"));
  CHECK(contains(result.err, hint));
}

TEST_CASE("a job runs across hosts under Hydra and Open MPI, and ends when a rank dies") {
  const std::string name = GENERATE("hydra", "hydra-port", "mpirun", "other-mpirun");
  CAPTURE(name);
  const hosts cluster(2);
  check_all(launcher(cluster, 2, name));
}

TEST_CASE("Hydra and Open MPI spawn jobs, and keep names") {
  const std::string name = GENERATE("hydra", "mpirun", "other-mpirun");
  const std::string mode = GENERATE("spawning", "several-programs", "names");
  const hosts cluster(2);
  // Across hosts, Hydra 4.2 gives spawned ranks numbers beyond their job's size.
  const bool keeps_to_one_host =
      name == "hydra" && contains(run({"mpiexec.hydra", "--version"}).out, " 4.2.");
  const launcher starter(cluster, keeps_to_one_host ? 1 : 2, name);
  const outcome result =
      run(starter.start(2, {program("mpi_process_job"), mode}, 3), starter.options());
  CAPTURE(name, mode, result);
  CHECK(result.status == 0);
  CHECK(result.out == "checked\n");
}

TEST_CASE("a job runs across hosts under Slurm, and says so if srun offers no way in") {
  const hosts cluster(2);
  launcher srun(cluster, 2, "srun-pmi2");
  check_all(srun);
  srun.become("srun-pmix");
  check_all(srun);
  srun.become("srun-none");
  check_refuses_to_run_alone(run(srun.start(2, {program("rank")}), srun.options()),
                             "srun --mpi=pmi2");
}

TEST_CASE("a rank of mpirun without the pmix module, or cut off from mpirun, says so") {
  const hosts cluster(1);
  const launcher mpirun(cluster, 1, "mpirun");
  const auto [wrapper, hint] = GENERATE(
      table<command, std::string>({{{"env", "PARLEY_MODULE_FOLDER=/nowhere"}, "libpmix-dev"},
                                   {{"unshare", "--net"}, "pmix.unreachable"}}));
  check_refuses_to_run_alone(
      run(mpirun.start(2, wrapper + command{program("rank")}), mpirun.options()), hint);
}

TEST_CASE("Parley shares a process with either MPI") {
  // Between hosts, MPICH 4.0's own MPI_Finalize hangs now and then.
  const auto [name, mpi, host_count] = GENERATE(
      table<std::string, std::string, int>({{"hydra", "mpich", 1}, {"mpirun", "ompi", 2}}));
  const hosts cluster(host_count);
  const launcher starter(cluster, host_count, name);
  const outcome result = run(starter.start(4, {example("mixed-" + mpi)}), starter.options());
  CAPTURE(name, result);
  CHECK(result.status == 0);
  CHECK(contains(result.out, "the first 4 squares add up to 30\n"));
}

TEST_CASE("a rank that waits in the launcher's last barrier can still look up a new peer") {
  const hosts cluster(2);
  const launcher starter(cluster, 2, GENERATE("hydra", "srun-pmi2"));
  const outcome result =
      run(starter.start(10, {built("bin/job_tests"), "[leaver]"}), starter.options());
  CAPTURE(result);
  CHECK(result.status == 0);
}

}  // namespace
}  // namespace launcher_tests
}  // namespace parley::test
