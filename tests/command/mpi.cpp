// Parley's MPI library, and the tools around it.
#include <unistd.h>

#include <filesystem>

#include "support/scratch.hpp"
#include "support/ucx.hpp"

namespace parley::test::mpi_tests {
namespace {

std::string printed_by(const command& words,
                       const std::map<std::string, std::string>& variables = {}) {
  const outcome result =
      run(words, {.environment = variables, .deadline = std::chrono::seconds{200}});
  CAPTURE(words, result);
  REQUIRE(result.status == 0);
  return result.out;
}

outcome job(const std::string& mode, const command& options = {},
            const std::map<std::string, std::string>& variables = {}) {
  return run(parley_run(2, options + command{program("mpi_job"), mode}),
             {.environment = variables});
}

constexpr const char* hello = R"(#include <mpi.h>
static char*** const no_arguments = NULL; /* which mpi.h alone must give */
#include <stdio.h>
int main(void) {
  int size;
  MPI_Init(NULL, no_arguments);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("one of %d\n", size);
  return MPI_Finalize();
})";

TEST_CASE("datatypes may be nested up to a limit, at a cost in proportion to their depth") {
  CHECK(job("nested-types").out == "10000 deep lies 7, in bounded memory\n");
}

TEST_CASE("large counts, handles as integers and the ABI's facts serve a binding") {
  const std::string mode = GENERATE("collectives", "datatypes", "overflows", "handles", "abi");
  CHECK(printed_by(parley_run(3, {program("mpi_bindings_job"), mode})) == "checked\n");
}

TEST_CASE("a collective refuses one buffer as both its input and its output") {
  CHECK(printed_by(parley_run(3, {program("mpi_bindings_job"), "aliases"})) == "checked\n");
}

TEST_CASE("a message, a reduction and a put may have more elements than an int counts") {
  CHECK(printed_by(parley_run(2, {program("mpi_bindings_job"), "huge"})) == "checked\n");
}

TEST_CASE_METHOD(scratch_folder,
                 "files fail with their class, and work together and in the background") {
  const std::string mode =
      GENERATE("refusals", "full", "gathered", "background", "atomic", "unclosed");
  const std::string setting = GENERATE("--set=transport=tcp", "--set=progress=manual");
  CHECK(printed_by(parley_run(3, {setting, program("mpi_file_job"), mode, path("data")})) ==
        "checked\n");
}

TEST_CASE("requests persist, have partitions, are buffered and are cancelled") {
  const std::string mode =
      GENERATE("persistent", "partitioned", "buffers", "disconnecting", "to-oneself", "cancelling");
  const std::string setting =
      GENERATE("verbose=0", "transport=tcp", "progress=manual", "messaging=ucx");
  if (setting == "messaging=ucx") need_ucx_module();
  CHECK(printed_by(parley_run(3, {"--set", setting, program("mpi_request_job"), mode})) ==
        "checked\n");
}

TEST_CASE_METHOD(scratch_folder, "Fortran's kinds compute, and data has other representations") {
  const std::string mode = GENERATE("kinds", "packing", "portable-file", "own-representation");
  CHECK(printed_by(parley_run(2, {program("mpi_type_job"), mode, path("data")})) == "checked\n");
}

TEST_CASE("a tool sets parameters and reads counters") {
  CHECK(printed_by(parley_run(2, {program("mpi_tool_job")})) == "checked\n");
}

TEST_CASE("the suite prints the same on Parley, Open MPI and MPICH") {
  for (const char* peer : {"mpi_suite_mpich", "mpi_suite_ompi"}) {
    if (::access(program(peer).c_str(), X_OK) != 0)
      skip("this build found no MPICH or no Open MPI");
  }
  const auto [ranks, seed] = GENERATE(table<int, std::string>({{2, "1"}, {2, "2"}, {3, "3"}}));
  const std::string count = std::to_string(ranks);
  const std::string ours = printed_by(parley_run(ranks, {program("mpi_suite"), seed}));
  CHECK(lines(ours).size() == 10U * ranks);
  CHECK(ours == printed_by({"mpiexec.mpich", "-n", count, program("mpi_suite_mpich"), seed},
                           {{"UCX_TLS", "sm,self"}}));
  CHECK(ours == printed_by({"mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca",
                            "pml", "ob1", "--mca", "btl", "self,vader", "-n", count,
                            program("mpi_suite_ompi"), seed},
                           {{"UCX_TLS", "sm,self"}}));
  CHECK(ours == printed_by(parley_run(ranks, {"--set=transport=tcp", "--set=check=true",
                                              program("mpi_suite"), seed})));
  need_ucx_module();
  CHECK(ours == printed_by(parley_run(ranks, {"--mca", "pml", "ucx", "--mca", "osc", "ucx",
                                              program("mpi_suite"), seed})));
}

TEST_CASE("a mistake gives its class, the call and the argument") {
  const outcome result = job("mistakes");
  CAPTURE(result);
  const std::vector<std::string> expected{"6 MPI_Send: dest is 2",
                                          "2 MPI_Send: count is negative",
                                          "4 MPI_Send: tag is negative",
                                          "1 MPI_Send: buf is NULL",
                                          "3 MPI_Send: datatype has not been committed",
                                          "3 MPI_Send: datatype (0x200) is no datatype",
                                          "1 MPI_Bsend: no buffer is attached",
                                          "5 MPI_Barrier: comm (",
                                          "7 MPI_Wait: request (",
                                          "8 MPI_Bcast: root is 9",
                                          "10 MPI_Allreduce: op does not reduce MPI_FLOAT",
                                          "15 MPI_Sendrecv: rank 0 sent 8 bytes",
                                          "50 MPI_Put: no epoch is open",
                                          "48 MPI_Put: it takes 4",
                                          "46 MPI_Win_attach: the memory overlaps",
                                          "48 MPI_Win_unlock: "};
  const std::vector<std::string> said = lines(result.out);
  REQUIRE(said.size() == expected.size());
  for (std::size_t index = 0; index < said.size(); ++index)
    CHECK(said[index].substr(0, expected[index].size()) == expected[index]);
  CHECK(result.status == 0);
}

TEST_CASE("by default a mistake ends the job with one message, as MPI_Abort does") {
  const auto [mode, status, text] = GENERATE(table<std::string, int, std::string>({
      {"fatal", 1, "rank 1: MPI_Send: dest is 7, and there are only ranks 0 to 1 (MPI_ERR_RANK)"},
      {"abort", 42, "rank 1: MPI_Abort was called with the code 42"},
  }));
  const outcome result = job(mode);
  CAPTURE(result);
  CHECK(result.status == status);
  CHECK(occurrences(result.err, text) == 1);
  CHECK_THAT(job("early").err, mentions("MPI_Comm_rank: MPI_Init has not been called"));
}

TEST_CASE("non-blocking calls complete while the program makes no call") {
  CHECK(job("background").out == "arrived\narrived\n");
}

TEST_CASE("neighbours take addresses from MPI_BOTTOM, and MPI_PROC_NULL finds the lowest part") {
  CHECK(job("corners").out == "got 5 and 5, and 0 bytes\n");
}

TEST_CASE("one program uses MPI, a profiler and Parley's own interface") {
  const outcome result = job(GENERATE("mixed", "guest"));
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(contains(result.out, "0 over shm, 2 lanes, 1 profiled"));
}

TEST_CASE("Open MPI's variables apply below all others, or are listed on request") {
  const std::map<std::string, std::string> variables{{"OMPI_MCA_btl", " self, TCP"},
                                                     {"OMPI_MCA_coll_tuned_priority", "0"}};
  const outcome quiet = job("mixed", {}, variables);
  CHECK_THAT(quiet.out, mentions("over tcp"));
  CHECK(quiet.err.empty());
  const outcome verbose = job("mixed", {"--set=verbose=10", "--set=transport=shm"}, variables);
  CHECK_THAT(verbose.out, mentions("over shm"));
  CHECK(occurrences(verbose.err, "no equivalent in Parley: OMPI_MCA_coll_tuned_priority\n") == 1);
  const outcome bad = job("mixed", {}, {{"OMPI_MCA_pml_base_verbose", "loud"}});
  CHECK(bad.status == 1);
  CHECK(occurrences(bad.err, "OMPI_MCA_pml_base_verbose") == 1);
}

TEST_CASE_METHOD(scratch_folder, "parley cc compiles and links") {
  write("hello.c", hello);
  check_silent(run(parley_command(
      {"cc", "-std=c89", "-pedantic", "-Wall", "-c", path("hello.c"), "-o", path("hello.o")})));
  check_silent(run(parley_command({"c++", path("hello.o"), "-o", path("hello")})));
  CHECK(printed_by(parley_run(2, {path("hello")})) == "one of 2\none of 2\n");
  CHECK_THAT(run(parley_command({"cc", "x.c"}), {.environment = {{"MPI_CC", "no-such-cc"}}}).err,
             mentions("cannot run the compiler 'no-such-cc'"));
}

TEST_CASE_METHOD(scratch_folder, "a binary for the standard ABI needs only the standard's name") {
  write("hello.c", hello);
  check_silent(run({built("lib/parley/mpi/bin/mpicc_abi"), path("hello.c"), "-o", path("hello")}));
  const std::string needed = printed_by({"readelf", "-d", path("hello")});
  CHECK(contains(needed, "[libmpi_abi.so.1]"));
  CHECK(!contains(needed, "[libparley"));
  CHECK(printed_by(parley_run(2, {path("hello")})) == "one of 2\none of 2\n");
}

TEST_CASE_METHOD(scratch_folder, "FindMPI takes the wrappers of an installation that has moved") {
  printed_by({"cmake", "--install", built(""), "--prefix", path("first")});
  std::filesystem::rename(path("first"), path("new place"));
  CHECK(!std::filesystem::exists(path("new place/bin/mpicc")));
  write("own/hello.c", hello);
  write("own/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.22)
    project(own C CXX)
    find_package(MPI 3.1 REQUIRED)
    add_executable(hello hello.c)
    target_link_libraries(hello MPI::MPI_C)
    add_custom_target(try ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 --oversubscribe $<TARGET_FILE:hello>))");
  const std::string folder = path("new place/lib/parley/mpi/bin");
  CHECK_THAT(printed_by({"cmake", "-S", path("own"), "-B", path("build")},
                        {{"PATH", folder + ":" + ::secure_getenv("PATH")}}),
             mentions("libparley_mpi.so"));
  CHECK(occurrences(printed_by({"cmake", "--build", path("build"), "--target", "try"}),
                    "one of 3") == 3);
}

}  // namespace
}  // namespace parley::test::mpi_tests
