// Moves every object to the next rank, which tests their `serialize`.
#include "parley/component/balancer.hpp"

namespace parley::detail {
namespace {

class rotation final : public balancer {
 public:
  [[nodiscard]] plan decide(const situation& given) const override {
    const int next = (given.rank + 1) % static_cast<int>(given.rank_loads.size());
    return {std::vector<int>(given.loads.size(), next), "every object goes to the next rank"};
  }
};

answer probe(const probe_context& context) {
  if (!context.named) {
    return decline{.code = "rotate.not_named",
                   .reason = "it runs only when asked for by name",
                   .remedy = "set balancer=rotate"};
  }
  return offer{.priority = 5, .merit = "it moves every object, to test a program"};
}

}  // namespace

extern const component<balancer> balancer_rotate{
    .name = "rotate", .probe = probe, .activate = make<rotation>};

}  // namespace parley::detail
