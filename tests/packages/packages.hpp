#pragma once

#include <filesystem>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test {

/// The path, or a skip that names the package.
inline std::string installed_file(const std::string& path, const std::string& package) {
  if (!std::filesystem::exists(path)) skip(package + " is not installed");
  return path;
}

inline std::string in_conda(const std::string& relative) {
  const char* const prefix = std::getenv("PARLEY_TEST_CONDA_PACKAGES");
  if (prefix == nullptr || *prefix == '\0')
    skip("configure with -DPARLEY_CONDA_PACKAGES=PREFIX for conda-forge's packages");
  return prefix + ('/' + relative);
}

inline std::string own_program(const std::string& name) {
  return source("tests/packages/programs/" + name);
}

/// Runs jobs in its folder.
struct workplace : scratch_folder {
  [[nodiscard]] outcome attempt(const command& words) const {
    return run(command{"env", "-C", path()} + words,
               {.environment = {{"OMP_NUM_THREADS", "1"}, {"OPENBLAS_NUM_THREADS", "1"}},
                .deadline = std::chrono::seconds{200}});
  }

  std::string output_of(const command& words) const {  // NOLINT(modernize-use-nodiscard)
    const outcome result = attempt(words);
    CAPTURE(words, result);
    REQUIRE(result.status == 0);
    return result.out;
  }

  /// The output of a job on Parley, which has left counters and said nothing.
  [[nodiscard]] std::string on_parley(int ranks, const command& program) const {
    std::filesystem::remove_all(path("counters"));
    const outcome result = attempt(parley_run(
        ranks, command{"--replace-mpi", "--set", "counters.folder=" + path("counters")} + program));
    CAPTURE(program, result);
    REQUIRE(result.status == 0);
    CHECK(!contains(result.err, "parley:"));
    CHECK(!std::filesystem::is_empty(path("counters")));
    return result.out;
  }

  [[nodiscard]] std::string on_mpich(const std::string& launcher, int ranks,
                                     const command& program) const {
    return output_of(command{"env", "UCX_TLS=sm,self", "MPIR_CVAR_CH4_NETMOD=ucx", launcher, "-n",
                             std::to_string(ranks)} +
                     program);
  }
};

}  // namespace parley::test
