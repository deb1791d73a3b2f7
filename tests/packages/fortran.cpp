// Programs in each of Fortran's three bindings, on MPICH's Fortran library 4.0 and 5.0.
#include "packages/packages.hpp"

namespace parley::test::fortran_tests {
namespace {

TEST_CASE_METHOD(workplace, "a program in Fortran runs as built by Parley, and as built by MPICH") {
  const std::string file = GENERATE("include_file.f90", "module.f90", "module_f08.f90");
  const bool is_debian = GENERATE(true, false);
  CAPTURE(file, is_debian);
  installed_file("/usr/bin/gfortran", "gfortran");
  const std::string prefix = is_debian ? "/usr" : in_conda("");
  const std::string tools = prefix + "/bin/";
  const std::string suffix = is_debian ? ".mpich" : "";

  output_of({"env", "MPICH_FC=" + tools + "gfortran", tools + "mpifort" + suffix,
             "-fallow-argument-mismatch", own_program(file), "-o", "theirs"});
  const std::string expected = on_mpich(tools + "mpiexec" + suffix, 2, {"./theirs"});
  CHECK(expected.ends_with("checked\n"));
  CHECK(on_parley(2, {"./theirs"}) == expected);

  output_of({"env", "MPICH_PREFIX=" + prefix, built("lib/parley/mpi/bin/mpifort"),
             own_program(file), "-o", "ours"});
  const outcome result = attempt(command{"env", "LD_LIBRARY_PATH=" + prefix + "/lib"} +
                                 parley_run(2, {"--set", "explain=true", "./ours"}));
  CAPTURE(result);
  CHECK(result.out == expected);
  CHECK_THAT(result.err, mentions("through MPICH's ABI"));
}

TEST_CASE_METHOD(workplace, "C beside Fortran is built for MPICH's ABI, or the mix is named") {
  installed_file("/usr/bin/gfortran", "gfortran");
  write("part.c", R"(#include <mpi.h>
void meet_(MPI_Fint* comm) { MPI_Barrier(MPI_COMM_WORLD); MPI_Barrier(MPI_Comm_f2c(*comm)); })");
  write("main.f90",
        "use mpi\ncall MPI_Init(i)\ncall meet(MPI_COMM_WORLD)\ncall MPI_Finalize(i)\nend\n");
  const auto built_with = [&](const std::string& wrapper) {
    output_of({built("lib/parley/mpi/bin/" + wrapper), "-c", "part.c"});
    output_of(parley_command({"fortran", "main.f90", "part.o", "-o", "mixed"}));
    return attempt(parley_run(2, {"./mixed"}));
  };
  CHECK(built_with("mpicc_mpich").status == 0);
  CHECK_THAT(built_with("mpicc").err, mentions("the program mixes two ABIs"));
  const outcome looping = run(parley_command({"fortran", "-c", "none.f90"}),
                              {.environment = {{"MPI_FC", built("lib/parley/mpi/bin/mpifort")}}});
  CHECK_THAT(looping.err, mentions("MPI_FC leads back to this wrapper"));
}

TEST_CASE_METHOD(workplace, "a missing Fortran library is named with its package") {
  const outcome result =
      attempt(command{"env", "MPICH_PREFIX=" + path()} + parley_command({"fortran", "main.f90"}));
  CHECK(result.status == 1);
  CHECK_THAT(result.err, mentions("libmpich-dev"));
}

}  // namespace
}  // namespace parley::test::fortran_tests
