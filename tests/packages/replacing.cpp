// `--replace-mpi` and `parley exec`, and the translation of MPICH's ABI.
#include <set>

#include "packages/packages.hpp"

namespace parley::test::replacing_tests {
namespace {

std::string built_for_mpich(const std::string& name) {
  return installed_file(program(name), "libmpich-dev");
}

std::set<std::string> symbols_of(const std::string& library, const std::string& which) {
  const std::vector<std::string> all = lines(run({"nm", "-Dj", which, library}).out);
  REQUIRE(all.size() > 100);
  return {all.begin(), all.end()};
}

constexpr const char* version_program = R"(#include <mpi.h>
#include <stdio.h>
int main(void) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length, size;
  MPI_Init(NULL, NULL);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Get_library_version(text, &length);
  printf("%d on %s\n", size, text);
  return MPI_Finalize();
})";

TEST_CASE_METHOD(workplace,
                 "the suite as built for MPICH prints what it does as built for Parley") {
  const std::string seed = GENERATE("1", "2");
  CHECK(on_parley(3, {built_for_mpich("mpi_suite_mpich"), seed}) ==
        output_of(parley_run(3, {program("mpi_suite"), seed})));
}

TEST_CASE_METHOD(workplace,
                 "constants, arrays, callbacks and old calls mean what they do on MPICH") {
  const std::string mode =
      GENERATE("constants", "arrays", "datatypes", "errors", "attributes", "c++");
  CHECK(on_parley(2, {built_for_mpich("mpich_job"), mode}) == "checked\n");
  CHECK(on_mpich("mpiexec.mpich", 2, {program("mpich_job"), mode}) == "checked\n");
}

TEST_CASE_METHOD(workplace, "a mistake and a missing extension are named in the program's terms") {
  CHECK(on_parley(2, {built_for_mpich("mpich_job"), "refusals"}) == "checked\n");
}

TEST_CASE("the translation has every public symbol of MPICH, and all that its bindings take") {
  const bool is_debian = GENERATE(true, false);
  const std::string stem = is_debian ? lines(run({"cc", "-print-file-name=libmpich.so"}).out).at(0)
                                     : in_conda("lib/libmpi.so");
  const std::string base = installed_file(stem, "libmpich-dev").substr(0, stem.size() - 3);
  const auto ours = symbols_of(built("lib/parley/mpi/mpich/libmpi.so.12"), "--defined-only");
  const auto theirs = symbols_of(stem, "--defined-only");
  auto taken = symbols_of(base + "fort.so", "--undefined-only");
  taken.merge(symbols_of(base + "cxx.so", "--undefined-only"));
  std::vector<std::string> missing;
  for (const std::string& name : theirs) {
    const bool is_public =
        name.starts_with("MPI_") || name.starts_with("MPIX_") || name.starts_with("PMPI");
    if ((is_public || taken.contains(name)) && !ours.contains(name)) missing.push_back(name);
  }
  CHECK(missing == std::vector<std::string>{});
}

TEST_CASE_METHOD(workplace, "each binary gets its own ABI, and only when that is asked for") {
  write("version.c", version_program);
  output_of({"mpicc.mpich", "version.c", "-o", "debian"});
  CHECK(occurrences(on_parley(2, {"./debian"}), "2 on Parley 0.2.0, through MPICH's ABI\n") == 2);
  CHECK(occurrences(on_parley(20, {"./debian"}), "20 on Parley") == 20);
  CHECK_THAT(output_of(parley_run(1, {"./debian"})), mentions("1 on MPICH"));
  CHECK_THAT(attempt(parley_command({"exec", "--set", "explain=true", "./debian"})).err,
             mentions("The program uses Parley's MPI, through MPICH's ABI."));

  output_of(parley_command({"cc", "version.c", "-o", "own"}));
  CHECK_THAT(on_parley(2, {"./own"}), mentions("2 on Parley 0.2.0, through the standard ABI"));

  // Both have an RPATH to their MPI.
  for (const std::string abi : {"mpi", "mpi_abi"}) {
    output_of({"cc", "version.c", "-o", "conda", abi == "mpi" ? "-UMPI_ABI" : "-DMPI_ABI",
               "-I" + in_conda("include"), "-L" + in_conda("lib"), "-l" + abi,
               "-Wl,--disable-new-dtags,-rpath," + in_conda("lib")});
    CHECK_THAT(on_parley(2, {"./conda"}), mentions(abi == "mpi" ? "MPICH's ABI" : "standard ABI"));
  }
}

TEST_CASE_METHOD(workplace,
                 "ranks of both ABIs form one job, also behind a script or another launcher") {
  write("version.c", version_program);
  output_of({"mpicc.mpich", "version.c", "-o", "debian"});
  output_of(parley_command({"cc", "version.c", "-o", "own"}));
  CHECK(occurrences(on_parley(1, {"sh", "-c", "./debian", ":", "-n", "2", "./own"}),
                    "3 on Parley") == 3);
  const command launcher =
      GENERATE(command{"mpiexec.mpich"},
               command{"mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe"});
  CHECK(occurrences(output_of(launcher + command{"-n", "2"} + parley_command({"exec", "./debian"})),
                    "2 on Parley") == 2);
}

TEST_CASE_METHOD(workplace, "a binary for Open MPI gets one error, and does not run") {
  const std::string binary = installed_file(program("mpi_suite_ompi"), "libopenmpi-dev");
  const command job =
      GENERATE_COPY(parley_run(4, {"--replace-mpi", binary}),
                    parley_run(1, {"--replace-mpi", program("mpi_suite"), ":", "-n", "2", binary}),
                    command{"mpiexec.mpich", "-n", "4"} + parley_command({"exec", binary}),
                    parley_command({"exec", binary}));
  const outcome result = attempt(job);
  CAPTURE(job, result);
  CHECK(result.status != 0);
  CHECK(occurrences(result.err, "parley: error") == 1);
  CHECK_THAT(result.err, mentions("mpi_suite_ompi was built for Open MPI's ABI"));
}

TEST_CASE_METHOD(workplace, "an MPICH that escapes the replacement ends the job") {
  const outcome result = attempt(parley_run(
      2, {"--replace-mpi", "env", "-u", "LD_AUDIT", built_for_mpich("mpich_job"), "constants"}));
  CAPTURE(result);
  CHECK(result.status == 1);
  CHECK(occurrences(result.err, "an MPI that --replace-mpi could not replace") == 1);
}

TEST_CASE_METHOD(workplace,
                 "a program without MPI runs as it would, also with much static storage") {
  write("storage.c", "__thread char room[16384]; char* own(void) { return room; }");
  write("main.c", "char* own(void); int main(void) { return *own() + 7; }");
  output_of(
      {"cc", "-shared", "-fPIC", "-ftls-model=initial-exec", "storage.c", "-o", "storage.so"});
  output_of({"cc", "main.c", "./storage.so", "-o", "main"});
  CHECK(attempt(parley_command({"exec", "./main"})).status == 7);
  CHECK(output_of(parley_command({"exec", "echo", "-n", ":", "--set"})) == ": --set");
  CHECK(!contains(output_of(parley_command({"exec", "cat", "/proc/self/maps"})), "libparley"));
  CHECK(attempt(parley_command({"exec", "./absent"})).status == 127);
  CHECK(attempt(parley_command({"exec"})).status == 2);
}

}  // namespace
}  // namespace parley::test::replacing_tests
