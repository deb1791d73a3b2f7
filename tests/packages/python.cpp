// conda-forge's Python packages for MPICH, unchanged.
#include <csignal>

#include "packages/packages.hpp"

namespace parley::test::python_tests {
namespace {

command python(const std::string& script, const std::string& mode = "") {
  return {in_conda("bin/python"), own_program(script), mode};
}

TEST_CASE_METHOD(workplace, "mpi4py, h5py and petsc4py give what they give on MPICH") {
  const std::string script = GENERATE("messages.py", "files.py", "solvers.py");
  CAPTURE(script);
  const std::string ours = on_parley(2, python(script));
  CHECK(ours.ends_with("checked\n"));
  CHECK(ours == on_mpich(in_conda("bin/mpiexec"), 2, python(script)));
  CHECK(on_parley(5, python(script)).ends_with("checked\n"));
}

TEST_CASE_METHOD(workplace, "a library that is opened by its path is replaced too") {
  const std::string name = GENERATE("libmpi.so", "libmpi.so.12", "libmpi_abi.so");
  const command opening = python("behaviour.py", "opening") + command{in_conda("lib/" + name)};
  CHECK_THAT(output_of(parley_command({"exec"}) + opening), mentions("Parley"));
}

TEST_CASE_METHOD(workplace, "transfers end while the interpreter keeps its lock") {
  const command computing = python("behaviour.py", "computing");
  CHECK(on_parley(2, computing) == "arrived\n");
}

TEST_CASE_METHOD(workplace, "an executor spawns its workers, or takes the job's ranks") {
  const command executing = python("behaviour.py", "executor");
  CHECK(on_parley(1, executing) == "328350\n");
  CHECK(on_parley(3, {in_conda("bin/python"), "-m", "mpi4py.futures", own_program("behaviour.py"),
                      "executor"}) == "328350\n");
}

TEST_CASE("Ctrl-C ends a job whose ranks all wait") {
  process job(parley_run(2, command{"--replace-mpi"} + python("behaviour.py", "waiting")));
  job.wait_for_output("waiting", 2);
  job.signal(SIGINT);
  CHECK(job.finish().status != 0);
}

}  // namespace
}  // namespace parley::test::python_tests
