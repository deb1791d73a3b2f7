// Each collective must give the bits that it gives on host buffers.
#include <cmath>
#include <list>

#include "gpu/gpu.hpp"

namespace parley::test {
namespace {

struct placing {
  storage in;
  storage out;
};

/// Where this rank's buffers lie, in each of several mixes.
std::vector<placing> placings(int rank) {
  using enum storage;
  const storage odd = rank % 2 == 1 ? device : host;
  return {{device, device},
          {odd, odd},
          {odd, rank == 0 ? device : pinned},
          {pooled, rank == 0 ? managed : pooled}};
}

const std::vector<std::size_t>& part_sizes() {
  static const std::vector<std::size_t> counts{0, 3, 1500, scaled(40'000, 17'000)};
  return counts;
}

template <class T, class Start>
void compare(const group& world, placing where, const std::vector<T>& given, std::size_t out_count,
             Start start) {
  std::vector<T> operands = given;
  std::vector<T> expected = numbers<T>(99 + world.rank(), out_count);
  const buffer in(where.in, given);
  const buffer out(where.out, expected);
  start(std::span(operands), std::span(expected)).get();
  in.with_view([&](auto from) {
      return out.with_view([&](auto to) { return start(from, to); });
    }).get();
  REQUIRE(same_bits(out.read(), expected));
  REQUIRE(same_bits(in.read(), given));
}

template <class T>
std::span<T> slice(std::span<T> whole, std::size_t first, std::size_t count) {
  return whole.subspan(first, count);
}

template <class T>
device_view<T> slice(const device_view<T>& whole, std::size_t first, std::size_t count) {
  return on_device(reinterpret_cast<T*>(whole.bytes().origin) + first, count);
}

/// A list of parts of those sizes.
template <class View>
std::vector<View> cut(const View& whole, const std::vector<std::size_t>& counts) {
  std::vector<View> parts;
  parts.reserve(counts.size());
  std::size_t first = 0;
  for (const std::size_t count : counts)
    parts.push_back(slice(whole, std::exchange(first, first + count), count));
  return parts;
}

template <class T, class... Operations>
void compare_operations(const group& world, Operations... operations) {
  constexpr std::size_t count = 70'000 / sizeof(T);
  const std::vector<T> given = numbers<T>(world.rank(), count);
  (compare(world, {storage::device, storage::device}, given, count,
           [&](auto in, auto out) { return world.allreduce(in, out, operations); }),
   ...);
}

template <class... T>
void compare_integers(const group& world) {
  (compare_operations<T>(world, op::sum, op::product, op::min, op::max, op::bit_and, op::bit_or,
                         op::bit_xor),
   ...);
}

}  // namespace

TEST_CASE("every collective takes any mix of device and host buffers") {
  const group world = circle().world;
  const auto ranks = static_cast<std::size_t>(world.size());
  const int root = world.size() - 1;
  for (const placing where : placings(world.rank())) {
    for (const std::size_t count : part_sizes()) {
      CAPTURE(where.in, where.out, count);
      const auto check = [&](std::size_t in_count, std::size_t out_count, auto start) {
        compare(world, where, numbers<int>(world.rank(), in_count), out_count, start);
      };
      check(0, count, [&](auto, auto out) { return world.broadcast(root, out); });
      check(count, count, [&](auto in, auto out) { return world.allreduce(in, out, op::sum); });
      check(count, count, [&](auto in, auto out) { return world.reduce(root, in, out, op::max); });
      check(count, count, [&](auto in, auto out) { return world.scan(in, out, op::sum); });
      check(count, count,
            [&](auto in, auto out) { return world.exclusive_scan(in, out, op::sum); });
      check(count, count * ranks, [&](auto in, auto out) { return world.gather(root, in, out); });
      check(count * ranks, count, [&](auto in, auto out) { return world.scatter(root, in, out); });
      check(count, count * ranks, [&](auto in, auto out) { return world.allgather(in, out); });
      check(count * ranks, count * ranks,
            [&](auto in, auto out) { return world.alltoall(in, out); });
      check(count * ranks, count,
            [&](auto in, auto out) { return world.reduce_scatter(in, out, op::sum); });
    }
  }
}

TEST_CASE("collectives take lists of a device's parts") {
  const group world = circle().world;
  const auto count_for = [](int one, int other) { return part_sizes()[(one + other + 1) % 4]; };
  for (const placing where : placings(world.rank())) {
    for (int shift = 0; shift < 4; ++shift) {
      CAPTURE(where.in, where.out, shift);
      std::vector<std::size_t> known;
      std::vector<std::size_t> pairwise;
      for (int rank = 0; rank < world.size(); ++rank) {
        known.push_back(count_for(rank, shift));
        pairwise.push_back(count_for(rank, world.rank() + shift));
      }
      const std::size_t own = known[world.rank()];
      const std::size_t all = part_sizes().back() * known.size();
      const auto check = [&](std::size_t in_count, std::size_t out_count, auto start) {
        compare(world, where, numbers<int>(world.rank(), in_count), out_count, start);
      };
      check(own, all, [&](auto in, auto out) { return world.gather(0, in, cut(out, known)); });
      check(all, own, [&](auto in, auto out) { return world.scatter(0, cut(in, known), out); });
      check(own, all, [&](auto in, auto out) { return world.allgather(in, cut(out, known)); });
      check(all, own,
            [&](auto in, auto out) { return world.reduce_scatter(cut(in, known), out, op::sum); });
      check(all, all, [&](auto in, auto out) {
        return world.alltoall(cut(in, pairwise), cut(out, pairwise));
      });
      check(0, all,
            [&](auto, auto out) { return world.alltoall(cut(out, pairwise), cut(out, pairwise)); });
    }
  }
}

TEST_CASE("collectives on a device work in place") {
  const group world = circle().world;
  const auto own = static_cast<std::size_t>(world.rank());
  for (const std::size_t count : part_sizes()) {
    CAPTURE(count);
    const auto check = [&](auto start) {
      compare(world, {storage::host, storage::device}, std::vector<int>(), count * world.size(),
              [&](auto, auto both) { return start(both, slice(both, own * count, count)); });
    };
    check([&](auto all, auto) { return world.allreduce(all, all, op::sum); });
    check([&](auto all, auto) { return world.reduce(0, all, all, op::sum); });
    check([&](auto all, auto) { return world.scan(all, all, op::sum); });
    check([&](auto all, auto) { return world.exclusive_scan(all, all, op::sum); });
    check([&](auto all, auto) { return world.alltoall(all, all); });
    check([&](auto all, auto part) { return world.allgather(part, all); });
    check([&](auto all, auto part) { return world.gather(0, part, all); });
    check([&](auto all, auto part) { return world.scatter(0, all, part); });
    check([&](auto all, auto part) { return world.reduce_scatter(all, part, op::sum); });
  }
}

TEST_CASE("a device combines every type with every operation as the CPU does") {
  const group world = circle().world;
  compare_integers<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
                   std::uint32_t, std::int64_t, std::uint64_t>(world);
  compare_operations<float>(world, op::sum, op::product, op::min, op::max);
  compare_operations<double>(world, op::sum, op::product, op::min, op::max);
  compare_operations<int>(world, [](int left, int right) { return left != 0 ? left : right; });
}

TEMPLATE_TEST_CASE("all ranks get the same bits from sums that round, wherever their buffers are",
                   "", float, double) {
  using limits = std::numeric_limits<TestType>;
  const group world = circle().world;
  for (const placing where : placings(world.rank())) {
    for (const std::size_t count : {1000UL, 20'000UL}) {
      std::vector<TestType> given = numbers<TestType>(world.rank(), count);
      for (TestType& each : given) each = std::exp(each / 10);
      given[0] = limits::denorm_min();
      given[1] = world.rank() % 2 == 0 ? limits::infinity() : -limits::infinity();
      given[2] = world.rank() == 0 ? limits::quiet_NaN() : 1;
      const buffer both(where.out, given);
      both.with_view([&](auto view) { return world.allreduce(view, view, op::sum); }).get();
      std::vector<TestType> first = both.read();
      world.broadcast(0, first).get();
      REQUIRE(same_bits(both.read(), first));
      REQUIRE(first[0] == limits::denorm_min() * static_cast<TestType>(world.size()));
      REQUIRE(std::isnan(first[2]));
    }
  }
}

TEST_CASE("a long reduction of device buffers never passes through the host", "[two-ranks]") {
  const group world = circle().world;
  const buffer both(storage::device, std::vector<float>(300'000, 1));
  for (int round = 0; round < 3; ++round) {
    const counters::device_traffic before = device_counts();
    world.allreduce(both.on_device(), both.on_device(), op::max).get();
    REQUIRE((device_counts().mapped.bytes > before.mapped.bytes) == ranks_can_map());
    if (ranks_can_map()) REQUIRE(device_counts().staged.bytes == before.staged.bytes);
  }
}

TEST_CASE("collectives take a device's strided elements, and several may be in flight") {
  const group world = circle().world;
  std::list<buffer<int>> matrices;
  std::vector<future<void>> running;
  for (const std::size_t rows : part_sizes()) {
    int* const first =
        matrices.emplace_back(storage::device, std::vector<int>(4 * rows, world.rank() + 1)).data();
    running.push_back(world.allreduce(on_device(strided(first, rows, 4)),
                                      on_device(strided(first + 1, rows, 4)), op::sum));
    running.push_back(world.broadcast(0, on_device(strided(first + 2, rows, 4))));
  }
  for (auto& each : running) each.get();
  const std::array row{world.rank() + 1, world.size() * (world.size() + 1) / 2, 1,
                       world.rank() + 1};
  for (const buffer<int>& each : matrices) {
    std::vector<int> expected(each.size());
    for (std::size_t index = 0; index < expected.size(); ++index) expected[index] = row[index % 4];
    REQUIRE(same_bits(each.read(), expected));
  }
}

TEST_CASE("a bad device buffer on one rank fails the collective on all") {
  for (const std::size_t count : {3UL, 1500UL, 40'000UL}) {
    const group members = circle().world.duplicate().get();
    std::vector<int> on_host(count);
    const buffer good(storage::device, on_host);
    const auto view = on_device(members.rank() == 0 ? on_host.data() : good.data(), count);
    REQUIRE(failure_of(members.allreduce(view, view, op::sum)) ==
            (members.rank() == 0 ? errc::device_failed : errc::collective_mismatch));
  }
}

}  // namespace parley::test
