#include "bootstrap/launcher_signs.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/environment.hpp"

namespace parley::detail {
namespace {

// Only what launchers give to their ranks. A batch script has other variables, such as
// SLURM_NTASKS, which prove nothing.
constexpr std::array job_size_variables{"PMI_SIZE",  // Hydra, Intel MPI, Cray PALS, Flux, Slurm
                                        "OMPI_COMM_WORLD_SIZE",  // Open MPI
                                        "MV2_COMM_WORLD_SIZE",   // MVAPICH
                                        "MPIRUN_NPROCS",         // MVAPICH's mpirun_rsh
                                        "FLUX_JOB_SIZE",         // Flux
                                        "JSM_NAMESPACE_SIZE",    // LSF's jsrun
                                        "MPI_NRANKS"};           // Platform MPI
constexpr std::array host_size_variables{"PALS_LOCAL_SIZE",           "PMI_LOCAL_SIZE",
                                         "MPI_LOCALNRANKS",           "OMPI_COMM_WORLD_LOCAL_SIZE",
                                         "MV2_COMM_WORLD_LOCAL_SIZE", "JSM_NAMESPACE_LOCAL_SIZE"};
constexpr std::array rank_variables{"PALS_RANKID",
                                    "PALS_NODEID",
                                    "PALS_LOCAL_RANKID",
                                    "PMI_RANK",
                                    "PMI_ID",
                                    "OMPI_COMM_WORLD_RANK",
                                    "MV2_COMM_WORLD_RANK",
                                    "MPIRUN_RANK",
                                    "FLUX_TASK_RANK",
                                    "JSM_NAMESPACE_RANK",
                                    "MPI_RANKID",
                                    "MPI_LOCALRANKID",
                                    "ALPS_APP_PE",
                                    "MP_CHILD"};

template <class Test>
const char* first_variable(std::span<const char* const> names, Test holds) {
  const auto found = std::ranges::find_if(names, [&](const char* name) {
    return !variable(name).empty() && holds(whole_number(variable(name)));
  });
  return found != names.end() ? *found : nullptr;
}

}  // namespace

const char* sign_of_other_ranks() {
  const auto is_set = [](std::optional<int> /*number*/) { return true; };
  const auto is_not_0 = [](std::optional<int> number) { return number != 0; };
  const auto is_not_1 = [](std::optional<int> number) { return number != 1; };

  // Proof of other ranks outweighs a size of 1, which may come from an outer launcher.
  for (const char* sign :
       {first_variable(job_size_variables, is_not_1), first_variable(host_size_variables, is_not_1),
        first_variable(rank_variables, is_not_0),
        first_variable(std::array{"PMIX_RANK"}, is_not_0)}) {
    if (sign != nullptr) return sign;
  }
  if (first_variable(job_size_variables, is_set) != nullptr) return nullptr;

  // This is rank 0, or no rank, of a job of unknown size. PALS may state no more of a job of one
  // than that it is alone on its host. If there are other hosts, their ranks fail the job.
  if (const char* sign = first_variable(std::array{"PMI_FD", "PMI_PORT"}, is_set)) return sign;
  if (const char* sign = first_variable(rank_variables, is_set);
      sign != nullptr && first_variable(host_size_variables, is_set) == nullptr) {
    return sign;
  }

  // Slurm's come late, since they may count only the daemons of another launcher.
  for (const char* sign : {first_variable(std::array{"SLURM_STEP_NUM_TASKS"}, is_not_1),
                           first_variable(std::array{"SLURM_PROCID"}, is_not_0)}) {
    if (sign != nullptr) return sign;
  }
  if (!variable("SLURM_STEP_NUM_TASKS").empty()) return nullptr;
  return first_variable(std::array{"PMIX_NAMESPACE", "PMIX_RANK"}, is_set);
}

}  // namespace parley::detail
