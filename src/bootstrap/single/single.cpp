// A job of one, for a program that was started without a launcher.
#include <fmt/format.h>

#include "base/environment.hpp"
#include "bootstrap/bootstrap.hpp"
#include "bootstrap/launcher_signs.hpp"

namespace parley::detail {
namespace {

class alone final : public bootstrap {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  rank_table gather(const std::vector<std::string>& mine, time_point /*deadline*/) override {
    return table_of(mine);
  }
  void leave() override {}
  void abort(int /*status*/) noexcept override {}
};

answer probe(const probe_context& context) {
  // Otherwise each rank would quietly compute as if it were the whole job.
  if (const char* sign = sign_of_other_ranks(); sign != nullptr && !context.named) {
    return decline{
        .code = "single.launched",
        .reason = fmt::format("a launcher started this job ({}={})", sign, variable(sign)),
        .remedy =
            "Have it serve PMI-1 or PMIx. To run this process as a job of one, set "
            "PARLEY_BOOTSTRAP=single."};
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
