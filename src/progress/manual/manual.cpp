// No background thread: transfers advance only while the application waits or polls.
#include "parley/component/lane.hpp"
#include "parley/component/progress.hpp"

namespace parley::detail {
namespace {

class by_hand final : public progress {
 public:
  explicit by_hand(const activation& given)
      : lane_(given.home), policy_(wait_policy_for(given.ranks, default_spin_budget)) {}

  void start(const address_book& /*addresses*/) override { lane_.set_wait_policy(policy_); }

 private:
  lane& lane_;
  wait_policy policy_;
};

answer probe(const probe_context& context) {
  if (!context.named) {
    return decline{.code = "manual.not_named",
                   .reason = "it runs only when asked for by name",
                   .remedy = "set progress=manual"};
  }
  return offer{.priority = 10, .merit = "transfers advance only when the program waits or polls"};
}

std::unique_ptr<progress> activate(const activation& given) {
  return std::make_unique<by_hand>(given);
}

}  // namespace

extern const component<progress> progress_manual{
    .name = "manual", .probe = probe, .activate = activate};

}  // namespace parley::detail
