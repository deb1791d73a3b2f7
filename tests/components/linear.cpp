// Every collective by the plainest algorithm, through the interface for outside components.
#include <optional>
#include <parley/component.hpp>
#include <stdexcept>
#include <vector>

namespace {

using namespace parley::experimental;

const parameter<std::int64_t> thrower{
    .name = "thrower", .default_value = -1, .help = "The rank on which each algorithm throws."};

/// Folds the first `count` ranks' operands into `out`. `operand_for` gives what another rank needs
/// of this one.
template <class Operand>
routine fold_all(collective_steps steps, int count, Operand operand_for, writable_bytes out) {
  std::vector<writable_bytes> operands;
  for (int rank = 0; rank < steps.shape().ranks; ++rank) {
    if (const std::optional<bytes_view> wanted = operand_for(rank)) steps.send(rank, *wanted);
    if (rank < count) steps.receive(rank, operands.emplace_back(steps.scratch(out.size())));
  }
  co_await steps.settle();
  if (count > 0) steps.copy(out, operands.front());
  for (std::size_t index = 1; index < operands.size(); ++index) {
    co_await steps.fold(out, operands[index], out);
  }
}

routine combine(collective_steps steps) {
  using enum collective_kind;
  const collective_shape call = steps.shape();
  const int own = steps.rank();
  const auto operands_of = [call](int rank) {
    if (call.kind == reduce) return rank == call.root ? call.ranks : 0;
    return call.kind == scan ? rank + 1 : call.kind == exclusive_scan ? rank : call.ranks;
  };
  const auto operand_for = [=](int rank) -> std::optional<bytes_view> {
    if (own >= operands_of(rank)) return std::nullopt;
    return call.kind == reduce_scatter ? steps.input(rank) : steps.input();
  };
  return fold_all(steps, operands_of(own), operand_for, steps.output());
}

void move_parts(collective_steps steps) {
  using enum collective_kind;
  const collective_shape call = steps.shape();
  const bool is_from_root = call.kind == broadcast || call.kind == scatter;
  const auto has_part = [&](int from, int to) {
    return is_from_root ? from == call.root : call.kind != gather || to == call.root;
  };
  const auto part_for = [&](int rank) -> bytes_view {
    if (call.kind == scatter || call.kind == alltoall) return steps.input(rank);
    return call.kind == broadcast ? steps.output() : steps.input();
  };
  const auto room_for = [&](int rank) {
    return is_from_root ? steps.output() : steps.output(rank);
  };
  const int own = steps.rank();
  if (has_part(own, own)) steps.copy(room_for(own), part_for(own));
  for (int rank = 0; rank < call.ranks; ++rank) {
    if (rank == own) continue;
    if (has_part(own, rank))
      steps.send(rank, call.kind == allgather ? room_for(own) : part_for(rank));
    if (has_part(rank, own)) steps.receive(rank, room_for(rank));
  }
}

class linear final : public collective_algorithm {
 public:
  explicit linear(const activation& given)
      : throws_(given.config[thrower] == given.ranks.rank),
        calls_(given.home.counter("linear.calls")) {}

  [[nodiscard]] bool takes(const collective_shape& /*call*/) const noexcept override {
    return true;
  }

  [[nodiscard]] routine run(collective_steps steps) const override {
    using enum collective_kind;
    ++calls_;
    if (throws_) throw std::runtime_error("as it was told to");
    switch (steps.shape().kind) {
      case barrier: return collective_algorithm::run(steps);
      case reduce:
      case allreduce:
      case scan:
      case exclusive_scan:
      case reduce_scatter: return combine(steps);
      default: move_parts(steps); return {};
    }
  }

 private:
  bool throws_;
  std::atomic<std::uint64_t>& calls_;
};

answer probe(const probe_context& /*context*/) { return offer{.priority = 60, .merit = "a test"}; }

const component<collective_algorithm> declared{
    .name = "linear", .parameters = {&thrower}, .probe = probe, .activate = make<linear>};

}  // namespace

PARLEY_COMPONENT(declared);
