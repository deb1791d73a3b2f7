#include <numeric>

#include "gpu/gpu.hpp"

namespace parley::test {
namespace {

template <class T>
window<T> window_over(const group& members, const buffer<T>& part) {
  return part.with_view([&](auto view) { return window<T>::over(members, view); });
}

}  // namespace

TEST_CASE("puts and gets go between any kinds of memory") {
  const circle ring;
  const std::array kinds{storage::host, storage::device, storage::pooled};
  const std::size_t count = GENERATE(std::size_t{3}, scaled(700'000, 100'000));
  for (const storage target : kinds) {
    const buffer part(target, std::vector<int>(2 * count + 1));
    window<int> shared = window_over(ring.world, part);
    int seed = 0;
    for (const storage origin : kinds) {
      CAPTURE(count, target, origin);
      const section<int> odd(1, count, 2);
      const buffer out(origin, numbers<int>(ring.world.rank() + ++seed, count));
      const buffer back(origin, std::vector<int>(count));
      auto putting = out.with_view([&](auto view) { return shared.put(ring.next, odd, view); });
      shared.fence().get();
      std::vector<int> expected(part.size());
      detail::copy_between(strided(expected.data() + 1, count, 2).bytes(),
                           detail::const_buffer_view(std::as_bytes(
                               std::span<const int>(numbers<int>(ring.previous + seed, count)))));
      REQUIRE(same_bits(part.read(), expected));
      back.with_view([&](auto view) { return shared.get(ring.next, odd, view); }).get();
      REQUIRE(same_bits(back.read(), out.read()));
      shared.fence().get();
    }
    shared.close().get();
  }
}

TEST_CASE("a flush and a notification cover a put from a device into an allocated window") {
  const circle ring;
  constexpr std::size_t count = 100'000;
  auto shared = window<int>::allocate(ring.world, 2 * count);
  const buffer out(storage::device, numbers<int>(ring.world.rank(), count));
  const auto has_arrived = [&](std::size_t offset) {
    return std::ranges::equal(shared.local().subspan(offset, count),
                              numbers<int>(ring.previous, count));
  };
  auto putting = shared.put(ring.next, 0, out.on_device());
  shared.flush(ring.next).get();
  ring.world.barrier().get();
  REQUIRE(has_arrived(0));
  auto notifying = shared.put_and_notify(ring.next, count, out.on_device());
  REQUIRE(shared.receive_notification(ring.previous).get().count == count);
  REQUIRE(has_arrived(count));
  notifying.get();
  shared.close().get();
}

TEST_CASE("atomics on one part are atomic, wherever it and their operands are") {
  const group world = circle().world;
  const storage target = GENERATE(storage::device, storage::managed, storage::host);
  constexpr std::size_t count = 3000;
  constexpr long rounds = 10;
  const buffer part(target, std::vector<long>(2 * count + 2));
  window<long> shared = window_over(world, part);
  const buffer ones(world.rank() % 2 == 0 ? storage::device : storage::host,
                    std::vector<long>(count, 1));
  std::vector<long> tickets;
  for (long round = 0; round < rounds; ++round) {
    auto adding = ones.with_view(
        [&](auto view) { return shared.accumulate(0, section<long>(2, count, 2), view, op::sum); });
    tickets.push_back(shared.fetch_and_op(0, 0, 1L, op::sum).get());
    for (long seen = shared.load(0, 1).get(), tried = -1; seen != tried;) {
      tried = seen;
      seen = shared.compare_and_swap(0, 1, tried, tried + 1).get();
    }
  }
  shared.fence().get();
  const long total = rounds * world.size();
  REQUIRE(world.allreduce(std::reduce(tickets.begin(), tickets.end()), op::sum).get() ==
          total * (total - 1) / 2);
  if (world.rank() == 0) {
    std::vector<long> expected(part.size());
    for (std::size_t index = 0; index < expected.size(); index += 2) expected[index] = total;
    expected[1] = total;
    REQUIRE(same_bits(part.read(), expected));
    REQUIRE(shared.exchange(0, 1, 5).get() == total);
    REQUIRE(shared.load(0, 1).get() == 5);
  }
  shared.close().get();
}

TEST_CASE("a lock orders the accesses to a part on a device") {
  const group world = circle().world;
  const buffer part(storage::device, std::vector<int>(1));
  window<int> shared = window_over(world, part);
  for (int round = 0; round < 10; ++round) {
    int value = 0;
    shared.lock(0).get();
    shared.get(0, 0, value).get();
    std::ignore = shared.put(0, 0, value + 1);
    shared.unlock(0).get();
  }
  shared.close().get();
  REQUIRE(part.read().front() == (world.rank() == 0 ? 10 * world.size() : 0));
}

TEST_CASE("a window refuses memory that is not a device's, and accesses beyond its parts") {
  const circle ring;
  std::vector<int> on_host(8);
  const buffer part(storage::device, on_host);
  REQUIRE_THROWS_WITH(
      window<int>::over(ring.world,
                        on_device(ring.world.rank() == 0 ? on_host.data() : part.data(), 8)),
      mentions("rank 0: the buffer of 32 bytes"));
  window<int> shared = window_over(ring.world, part);
  REQUIRE(failure_of(shared.put(ring.next, 1, part.on_device())) == errc::out_of_range);
  REQUIRE(failure_of(shared.get(ring.next, 0, on_device(on_host.data(), 8))) ==
          errc::device_failed);
  shared.close().get();
}

}  // namespace parley::test
