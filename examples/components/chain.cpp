// An allreduce that passes the result so far from each rank to the next, and the whole back again.
#include <parley/component.hpp>

namespace {

using namespace parley::experimental;

class chain final : public collective_algorithm {
 public:
  [[nodiscard]] bool takes(const collective_shape& call) const noexcept override {
    return call.kind == collective_kind::allreduce;
  }

  [[nodiscard]] routine run(collective_steps steps) const override {
    const int rank = steps.rank();
    const writable_bytes result = steps.output();
    if (rank == 0) {
      steps.copy(result, steps.input());
    } else {
      steps.receive(rank - 1, result);
      co_await steps.settle();
      co_await steps.fold(result, steps.input(), result);
    }
    if (rank + 1 < steps.shape().ranks) {
      steps.send(rank + 1, result);
      co_await steps.settle();
      steps.receive(rank + 1, result);
      co_await steps.settle();
    }
    if (rank > 0) steps.send(rank - 1, result);
  }
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 5, .merit = "each rank talks only to its neighbours"};
}

const component<collective_algorithm> declared{
    .name = "chain", .probe = probe, .activate = make<chain>};

}  // namespace

PARLEY_COMPONENT(declared);
