// Joins a job through a launcher that serves PMIx: Open MPI's `mpirun`, or Slurm.
#include "base/environment.hpp"
#include "bootstrap/pmix/entry.hpp"
#include "bootstrap/rank_claim.hpp"
#include "config/module.hpp"

namespace parley::detail {
namespace pmix {
namespace {

const loadable_module library{{.name = "pmix", .library = "libpmix", .package = "libpmix-dev"}};

answer probe(const probe_context& context) try {
  if (variable("PMIX_NAMESPACE").empty()) {
    return decline{.code = "pmix.no_launcher",
                   .reason = "PMIX_NAMESPACE is not set",
                   .remedy = "Start the program with `mpirun` or `srun --mpi=pmix`."};
  }
  require_unclaimed_rank();
  library.check_installed(context.config);
  // A descriptor of PMI comes from the nearest launcher, and a variable from any above it.
  return offer{.priority = 40, .merit = "the launcher serves PMIx"};
} catch (const failure& why) {
  return decline{.code = why.cause.code, .reason = why.cause.reason, .remedy = why.cause.remedy};
}

std::unique_ptr<bootstrap> activate(const activation& context) {
  std::unique_ptr<bootstrap> joined = library.entry<entry>(context.config).join();
  claim_rank();
  return joined;
}

}  // namespace
}  // namespace pmix

extern const component<bootstrap> bootstrap_pmix{
    .name = "pmix", .probe = pmix::probe, .activate = pmix::activate};

}  // namespace parley::detail
