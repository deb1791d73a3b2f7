// No background thread: transfers advance only while the application waits or polls.
#include "parley/component/progress.hpp"

namespace parley::detail {
namespace {

const parameter<duration> spin = declare_spin_budget(std::chrono::milliseconds{1});

class by_hand final : public progress {
 public:
  explicit by_hand(const activation& given) : progress(given, given.config[spin]) {}

  [[nodiscard]] bool runs_in_background() const override { return false; }
};

answer probe(const probe_context& context) {
  if (!context.named) {
    return decline{.code = "manual.not_named",
                   .reason = "it runs only when asked for by name",
                   .remedy = "set progress=manual"};
  }
  return offer{.priority = 10, .merit = "transfers advance only when the program waits or polls"};
}

}  // namespace

extern const component<progress> progress_manual{
    .name = "manual", .parameters = {&spin}, .probe = probe, .activate = make<by_hand>};

}  // namespace parley::detail
