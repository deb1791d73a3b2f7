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
  std::vector<std::string> allgather(const std::string& mine, time_point /*deadline*/) override {
    return {mine};
  }
  void barrier(time_point /*deadline*/) override {}
  void leave() override {}
  void abort(int /*status*/) noexcept override {}
};

/// The variable which shows that a launcher started, or may have started, several ranks.
const char* sign_of_other_ranks() {
  for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto size = whole_number(variable(name))) return *size == 1 ? nullptr : name;
  }
  for (const char* name : {"PMI_FD", "PMI_PORT", "PMIX_NAMESPACE"}) {
    if (!variable(name).empty()) return name;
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
