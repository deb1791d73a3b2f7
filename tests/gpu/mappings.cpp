#include <list>
#include <set>

#include "gpu/gpu.hpp"

namespace parley::test {
namespace {

constexpr std::size_t words_in_a_block = 1U << 19U;

/// From rank 1 to rank 0 and back, so that rank 0 maps rank 1's buffer whoever copies.
void swap_with_first(const group& world, const buffer<int>& own, int seed) {
  if (world.rank() > 1) return;
  const std::vector<int> values = numbers<int>(seed, own.size());
  if (world.rank() == 1) {
    own.write(values);
    world.send(0, own.on_device()).get();
    own.write(std::vector<int>(own.size()));
  }
  world.receive(1 - world.rank(), own.on_device()).get();
  REQUIRE(same_bits(own.read(), values));
  if (world.rank() == 0) world.send(1, own.on_device()).get();
}

}  // namespace

TEST_CASE("the counters say which way the bytes took", "[two-ranks]") {
  const group world = circle().world;
  const storage kind =
      GENERATE(storage::device, storage::pooled, storage::managed, storage::virtual_memory);
  const counters::device_traffic before = device_counts();
  world.barrier().get();
  swap_with_first(world, buffer(kind, std::vector<int>(100'000)), 1);
  const counters::device_traffic now = device_counts();
  const std::size_t received = world.rank() < 2 ? 400'000 : 0;
  const std::size_t mapped = kind == storage::device && ranks_can_map() ? received : 0;
  REQUIRE(now.mapped.bytes - before.mapped.bytes == mapped);
  const std::size_t direct = now.direct.bytes - before.direct.bytes;
  REQUIRE(now.staged.bytes - before.staged.bytes + direct == received - mapped);
  REQUIRE(direct == (std::getenv("PARLEY_TEST_UCX_HAS_CUDA") != nullptr ? received : 0));
}

TEST_CASE("one mapping serves many messages, and only the lower rank of a GPU makes it",
          "[two-ranks]") {
  const group world = circle().world;
  const buffer own(storage::device, std::vector<int>(words_in_a_block));
  const counters::device_traffic before = device_counts();
  for (int round = 0; round < 5; ++round) swap_with_first(world, own, round);
  const counters::device_traffic now = device_counts();
  const bool maps = world.rank() < 2 && ranks_can_map();
  REQUIRE(now.mapped.bytes - before.mapped.bytes ==
          (maps ? 5 * words_in_a_block * sizeof(int) : 0));
  const bool copies = maps && (world.rank() == 0 || std::getenv("STAND_IN_GPUS") != nullptr);
  REQUIRE(now.mappings_opened - before.mappings_opened == (copies ? 1 : 0));
}

TEST_CASE("an address that is freed and allocated again never gives old data", "[two-ranks]") {
  const group world = circle().world;
  const std::size_t count = GENERATE(std::size_t{20'000}, words_in_a_block);
  std::set<int*> addresses;
  for (int round = 0; round < 12; ++round) {
    const buffer own(storage::device, std::vector<int>(count));
    addresses.insert(own.data());
    swap_with_first(world, own, round);
  }
  REQUIRE(addresses.size() < 12);
}

TEST_CASE("mappings are bounded, and end with their memory", "[two-ranks]") {
  const group world = circle().world;
  std::list<buffer<int>> many;
  for (int round = 0; round < 80; ++round) {
    swap_with_first(world, many.emplace_back(storage::device, std::vector<int>(20'000)), round);
    REQUIRE(device_counts().mappings <= 64);
  }
  many.clear();
  world.barrier().get();
  REQUIRE(eventually([] { return device_counts().mappings == 0; }));
  world.barrier().get();
}

TEST_CASE("mappings stay bounded while a stream waits, and none can be closed",
          "[two-ranks][background]") {
  const group world = circle().world;
  const std::vector<int> values(20'000);
  std::list<buffer<int>> many;
  for (int each = 0; each < 160; ++each) many.emplace_back(storage::device, values);
  const auto idle = driver::make_stream<cuda::stream>();
  const counters::device_traffic before = device_counts();
  {
    const future<void> hold = cuda::make_wait(idle, after(std::chrono::hours{1}));
    int round = 0;
    for (const buffer<int>& each : many) swap_with_first(world, each, ++round);
    world.barrier().get();
  }
  driver::call("cuStreamSynchronize", idle);
  driver::call("cuStreamDestroy_v2", idle);
  REQUIRE(device_counts().mappings_opened - before.mappings_opened <= 2 * 64);
}

TEST_CASE("most of a GPU can be freed and allocated again at once", "[.][real]") {
  const group world = circle().world;
  std::size_t free = 0;
  std::size_t total = 0;
  driver::call("cuMemGetInfo_v2", &free, &total);
  const buffer small(storage::device, std::vector<int>(100'000));
  world.barrier().get();
  for (int round = 0; round < 5 && world.rank() < 2; ++round) {
    int* large = small.data();
    if (world.rank() == 1) driver::call("cuMemAlloc_v2", &large, free / 4 * 3);
    const auto start = on_device(large, small.size());
    world.rank() == 1 ? world.send(0, start).get() : void(world.receive(1, start).get());
    if (world.rank() == 1) driver::call("cuMemFree_v2", large);
  }
  REQUIRE(device_counts().mappings_opened >= (world.rank() == 0 ? 5 : 0));
}

}  // namespace parley::test
