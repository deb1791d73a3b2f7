#include <csignal>

#include "gpu/gpu.hpp"

namespace parley::test {

// It needs three ranks and --keep-going.
TEST_CASE("a killed rank fails what waits for its device, and the others go on", "[.][losses]") {
  const group world = circle().world;
  constexpr int victim = 2;
  const std::vector<int> zeros(3'000'000);
  const buffer mapped(storage::device, zeros);
  const buffer pooled(storage::pooled, zeros);
  const buffer part(storage::device, zeros);
  auto shared = window<int>::over(world, part.on_device());
  world.allreduce(mapped.on_device(), mapped.on_device(), op::sum).get();
  if (world.rank() == victim) {
    auto pulled = world.send(0, mapped.on_device());
    auto staged = world.send(1, pooled.on_device());
    world.barrier().get();
    std::raise(SIGKILL);
  }
  const buffer<int>& own = world.rank() == 0 ? mapped : pooled;
  const auto stream = driver::make_stream<cuda::stream>();
  auto never_sent = cuda::make_wait(stream, world.receive(victim, part.on_device(), tag{1}));
  auto never_received = world.send(victim, part.on_device(), tag{2});
  world.probe(victim).get();
  auto parting = world.barrier();
  const errc raced = failure_of(world.receive(victim, own.on_device()));
  REQUIRE((raced == errc{} || raced == errc::rank_lost));
  failure_of(parting);

  REQUIRE(failure_of(never_sent) == errc::rank_lost);
  driver::call("cuStreamSynchronize", stream);
  REQUIRE(failure_of(never_received) == errc::rank_lost);
  REQUIRE(failure_of(shared.get(victim, 0, own.on_device())) == errc::rank_lost);
  REQUIRE(failure_of(world.allreduce(own.on_device(), own.on_device(), op::sum)) ==
          errc::rank_lost);

  const group survivors = experimental::shrink(world).get();
  for (const buffer<int>* each : {&mapped, &pooled}) {
    each->write(std::vector<int>(zeros.size(), 1));
    survivors.allreduce(each->on_device(), each->on_device(), op::sum).get();
    REQUIRE(same_bits(each->read(), std::vector<int>(zeros.size(), 2)));
  }
  REQUIRE(eventually([] { return device_counts().mappings == 0; }));
}

}  // namespace parley::test
