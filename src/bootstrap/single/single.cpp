// A job of one, for a program that was started without a launcher.
#include <fmt/core.h>

#include "bootstrap/bootstrap.hpp"
#include "bootstrap/environment.hpp"

namespace parley::detail {
namespace {

class alone final : public bootstrap {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  census gather(const std::vector<std::string>& mine, time_point /*deadline*/) override {
    return census_of(mine);
  }
  void leave() override {}
  void abort(int /*status*/) noexcept override {}
};

/// The variable which shows that a launcher started, or may have started, several ranks. Slurm's
/// comes late, since it may count only the daemons of another launcher.
const char* sign_of_other_ranks() {
  for (const char* name : {"PMI_SIZE", "PMI_FD", "PMI_PORT", "OMPI_COMM_WORLD_SIZE",
                           "SLURM_STEP_NUM_TASKS", "PMIX_NAMESPACE"}) {
    if (variable(name).empty()) continue;
    const std::string_view text = name;
    const bool is_size = text.ends_with("_SIZE") || text.ends_with("_TASKS");
    return is_size && whole_number(variable(name)) == 1 ? nullptr : name;
  }
  return nullptr;
}

answer probe(const probe_context& context) {
  // Otherwise each rank would quietly compute as if it were the whole job.
  if (const char* sign = sign_of_other_ranks(); sign != nullptr && !context.named) {
    return decline{.code = "single.launched",
                   .reason = fmt::format("a launcher started this job ({} is set)", sign),
                   .remedy = "To run this process as a job of one, set PARLEY_BOOTSTRAP=single."};
  }
  return offer{.priority = 0, .merit = "a job of one needs no launcher"};
}

std::unique_ptr<bootstrap> activate(const activation& /*context*/) {
  return std::make_unique<alone>();
}

}  // namespace

extern const component<bootstrap> bootstrap_single{
    .name = "single", .probe = probe, .activate = activate};

}  // namespace parley::detail
