#include <numeric>
#include <parley/binding.hpp>

#include "gpu/gpu.hpp"

namespace parley::test {
namespace {

using bytes = std::vector<std::byte>;

void pass_on(const circle& ring, storage from, storage to, std::size_t size) {
  const buffer out(from, pattern(ring.world.rank() + size, size));
  const buffer in(to, bytes(size));
  auto sent = out.with_view([&](auto view) { return ring.world.send(ring.next, view); });
  const envelope got =
      in.with_view([&](auto view) { return ring.world.receive(ring.previous, view); }).get();
  sent.get();
  REQUIRE(got.bytes == size);
  REQUIRE(is_pattern(ring.previous + size, in.read()));
}

/// Runs of uneven lengths at uneven distances, too many for a kernel's argument.
std::shared_ptr<const detail::layout> ragged(std::size_t runs, std::size_t unit) {
  detail::layout::builder item;
  std::size_t end = 0;
  for (std::size_t index = 0; index < runs; ++index) {
    const std::size_t start = end + (1 + index * 7 % 5) * unit;
    end = start + (1 + index * 3 % 11) * unit;
    item.add_run(static_cast<std::int64_t>(start), end - start);
  }
  const auto one = item.build(static_cast<std::int64_t>(end));
  detail::layout::builder whole;
  whole.add_items(0, *one, 3, static_cast<std::int64_t>(end + unit));
  whole.add_runs(static_cast<std::int64_t>(4 * end), unit, 9, static_cast<std::int64_t>(2 * unit));
  return whole.build(static_cast<std::int64_t>(4 * end + 20 * unit));
}

}  // namespace

TEST_CASE("a message goes from every kind of memory to every other") {
  const circle ring;
  for (const storage from : all_storage) {
    for (const storage to : all_storage) {
      for (const std::size_t size : {0UL, 13UL, 70'001UL, scaled(4'500'000, 600'000)}) {
        CAPTURE(from, to, size);
        pass_on(ring, from, to, size);
      }
    }
  }
}

TEST_CASE("a message that is longer than all staging memory arrives whole") {
  const circle ring;
  const std::size_t size = scaled(40'000'003, 3'000'003);
  for (const storage kind : {storage::device, storage::pooled}) {
    pass_on(ring, kind, kind, size);
    pass_on(ring, kind, storage::host, size);
    pass_on(ring, storage::host, kind, size);
  }
}

TEST_CASE("strided elements go between devices and hosts, and spare what lies between") {
  const circle ring;
  const std::size_t rows = GENERATE(5UL, scaled(30'000, 12'000));
  const std::array kinds{storage::host, storage::device, storage::pooled};
  const auto column = [&](int* first) { return strided(first + 1, rows, 7, 3).repeated(2, 3); };
  const auto backwards = [&](int* first) { return strided(first + 8 * (rows - 1), rows, -8, 6); };
  std::vector<int> sent = numbers<int>(ring.previous, 7 * rows + 8);
  std::vector<int> expected(8 * rows, -1);
  detail::copy_between(backwards(expected.data()).bytes(), column(sent.data()).bytes());
  for (const storage from : kinds) {
    for (const storage to : kinds) {
      CAPTURE(rows, from, to);
      const buffer out(from, numbers<int>(ring.world.rank(), sent.size()));
      const buffer in(to, std::vector<int>(expected.size(), -1));
      auto sending = out.with_view(column(out.data()),
                                   [&](auto view) { return ring.world.send(ring.next, view); });
      in.with_view(backwards(in.data()), [&](auto view) {
          return ring.world.receive(ring.previous, view);
        }).get();
      sending.get();
      REQUIRE(same_bits(in.read(), expected));
    }
  }
}

TEST_CASE("a device packs and unpacks an irregular layout of any alignment") {
  const circle ring;
  for (const std::size_t unit : {1UL, 2UL, 4UL, 8UL, 16UL}) {
    for (const std::size_t runs : {5UL, 300UL}) {
      CAPTURE(unit, runs);
      const auto shape = ragged(runs, unit);
      const auto span = static_cast<std::size_t>(2 * shape->extent());
      const std::size_t size = 2 * shape->size();
      const storage kind = unit == 2 ? storage::pooled : storage::device;
      const buffer out(kind, pattern(ring.world.rank(), span));
      const buffer in(kind, bytes(span));
      constexpr auto device = experimental::memory_kind::device;
      const auto sent =
          experimental::send(ring.world, ring.next, {out.data(), size, shape.get(), device}, {});
      experimental::receive(ring.world, ring.previous, {in.data(), size, shape.get(), device}, {})
          .finish();
      sent.finish();
      bytes expected(span);
      detail::copy_between({expected.data(), size, shape.get()},
                           {pattern(ring.previous, span).data(), size, shape.get()});
      REQUIRE(same_bits(in.read(), expected));
    }
  }
}

TEST_CASE(
    "messages from devices and hosts keep their order, also for wildcards and in a subgroup") {
  const circle whole;
  const group members = whole.world.split(0, -whole.world.rank()).get();
  const int next = (members.rank() + 1) % members.size();
  constexpr int count = 200;
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  const buffer out(storage::device, values);
  const buffer in(storage::device, std::vector<int>(count, -1));
  std::vector<future<void>> sends;
  sends.reserve(count);
  for (int index = 0; index < count; ++index) {
    sends.push_back(index % 3 == 0
                        ? members.send(next, values[index], tag{index % 5})
                        : members.send(next, on_device(out.data() + index, 1), tag{index % 5}));
  }
  for (int index = 0; index < count; ++index) {
    const envelope got = members.receive(any_rank, on_device(in.data() + index, 1), any_tag).get();
    REQUIRE((got.source + 1) % members.size() == members.rank());
    REQUIRE(got.tag.value == index % 5);
  }
  for (auto& each : sends) each.get();
  REQUIRE(in.read() == values);
}

TEST_CASE("a device's message can be probed, cut short, or received with no size given") {
  const circle ring;
  const storage kind = GENERATE(storage::device, storage::pooled, storage::host);
  constexpr std::size_t size = 300'000;
  const buffer out(kind, pattern(ring.world.rank(), size));
  const auto send = [&] {
    return out.with_view([&](auto view) { return ring.world.send(ring.next, view); });
  };
  auto sends = std::array{send(), send(), send()};
  REQUIRE(ring.world.probe(ring.previous).get().bytes == size);
  REQUIRE(is_pattern(ring.previous, ring.world.receive<bytes>(ring.previous).get().data));

  const buffer in(storage::device, bytes(size + 10));
  REQUIRE(failure_of(ring.world.receive(ring.previous, on_device(in.data(), 100))) ==
          errc::truncated);
  bytes expected = pattern(ring.previous, 100);
  expected.resize(size + 10);
  REQUIRE(same_bits(in.read(), expected));
  REQUIRE(ring.world.receive(ring.previous, in.on_device()).get().bytes == size);
  for (auto& each : sends) each.get();
}

TEST_CASE("a short send from a device does not wait for its receive") {
  const circle ring;
  const buffer both(storage::device, numbers<int>(ring.world.rank(), 1000));
  for (int turn = 1; turn <= 20; ++turn) {
    ring.world.send(ring.next, both.on_device()).get();
    both.write(std::vector<int>(1000));
    ring.world.receive(ring.previous, both.on_device()).get();
    const int origin = (ring.world.rank() + turn * (ring.world.size() - 1)) % ring.world.size();
    REQUIRE(same_bits(both.read(), numbers<int>(origin, 1000)));
  }
}

TEST_CASE("a receive into a device that is given up loses no message") {
  const circle ring;
  const buffer out(storage::device, numbers<int>(ring.world.rank(), 600));
  const buffer in(storage::device, std::vector<int>(1200));
  const auto every_other = on_device(strided(in.data(), 600, 2));
  auto unmatched = ring.world.receive(ring.previous, every_other);
  REQUIRE(unmatched.cancel());
  REQUIRE(failure_of(unmatched) == errc::cancelled);
  ring.world.barrier().get();
  {
    auto outcome =
        when_any(after(std::chrono::seconds{0}), ring.world.receive(ring.previous, every_other))
            .get();
    ring.world.barrier().get();
    ring.world.send(ring.next, out.on_device()).get();
    ring.world.barrier().get();
  }
  REQUIRE(same_bits(ring.world.receive<std::vector<int>>(ring.previous).get().data,
                    numbers<int>(ring.previous, 600)));
}

TEST_CASE("memory that the driver does not know fails the operation, and sends nothing") {
  const circle ring;
  std::vector<int> on_host(4);
  int* freed = nullptr;
  const buffer small(storage::device, std::vector<int>(1U << 19U));
  { freed = buffer(storage::device, std::vector<int>(1U << 21U)).data(); }
  for (const device_view<int>& bad :
       {on_device(on_host.data(), 4), on_device(freed, 4), on_device(static_cast<int*>(nullptr), 4),
        on_device(small.data(), std::size_t{1} << 40U),
        on_device(small.data(), (std::size_t{1} << 62U) + 1),
        on_device(strided(small.data(), 2, std::ptrdiff_t{1} << 40U))}) {
    REQUIRE(failure_of(ring.world.send(ring.next, bad)) == errc::device_failed);
    REQUIRE(failure_of(ring.world.receive(ring.previous, bad)) == errc::device_failed);
  }
  REQUIRE_THROWS_WITH(ring.world.send(ring.next, on_device(freed, 4)).get(),
                      mentions("has been freed"));
  pass_on(ring, storage::device, storage::device, 8);
}

TEST_CASE("a copy that the driver refuses fails the message at both ends", "[.][stand-in]") {
  const circle ring;
  const storage room = GENERATE(storage::host, storage::pooled, storage::device);
  const bool is_sender = ring.world.rank() == 0;
  const buffer data(is_sender ? storage::pooled : room, bytes(3'000'000));
  if (is_sender) {
    driver::call("standInRefuseCopy", room == storage::device ? 0 : 3);
    REQUIRE(failure_of(ring.world.send(1, data.on_device())) == errc::device_failed);
  } else if (ring.world.rank() == 1) {
    REQUIRE_THROWS_WITH(
        data.with_view([&](auto view) { return ring.world.receive(0, view); }).get(),
        mentions("rank 0 cannot send: cuMemcpyAsync"));
  }
  pass_on(ring, storage::pooled, storage::pooled, 3'000'000);
}

TEST_CASE("a program may reset its device, and go on or end", "[.][reset]") {
  const circle ring;
  for (int round = 0; round < 2; ++round) {
    if (round > 0) driver::start();
    pass_on(ring, storage::device, storage::device, 100'000);
    pass_on(ring, storage::pooled, storage::pooled, 100'000);
    ring.world.barrier().get();
    driver::call("cuDevicePrimaryCtxReset_v2", 0);
  }
}

}  // namespace parley::test
