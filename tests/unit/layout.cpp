#include "parley/layout.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "parley/error.hpp"
#include "parley/strided.hpp"

#include "support/catch.hpp"

namespace {

using parley::detail::buffer_view;
using parley::detail::layout;

/// A layout, and the offset of each of its bytes.
struct modelled_layout {
  std::shared_ptr<const layout> shape;
  std::vector<std::int64_t> offsets;
};

modelled_layout random_layout(std::mt19937& random, int depth) {
  const auto from = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  layout::builder made;
  std::vector<std::int64_t> offsets;
  std::vector<modelled_layout> items;
  const int usual_size = from(0, 1) * from(1, 20);
  std::int64_t offset = from(-50, 50);
  for (int parts = from(0, 2) == 0 ? from(0, 20 / (depth + 1)) : 1; parts > 0; --parts) {
    const int count = from(0, 2) == 0 ? 1 : from(0, depth == 0 && parts == 1 ? 70 : 6);
    std::vector<std::int64_t> one(usual_size != 0 ? usual_size : from(0, from(0, 1) ? 17 : 140));
    std::iota(one.begin(), one.end(), 0);
    const bool nests = depth > 0 && from(0, 3) != 0;
    if (nests && (items.empty() || from(0, 1) == 0)) {
      items.push_back(random_layout(random, depth - 1));
    }
    if (nests) one = items.back().offsets;
    const std::int64_t tight = nests ? items.back().shape->extent() : std::ssize(one);
    const std::int64_t stride =
        std::array<std::int64_t, 4>{tight, tight + from(1, 99), -tight, 8}[from(0, 3)];
    nests ? made.add_items(offset, *items.back().shape, count, stride)
          : made.add_runs(offset, one.size(), count, stride);
    for (int index = 0; index < count; ++index) {
      for (const std::int64_t each : one) offsets.push_back(offset + index * stride + each);
    }
    offset += count * std::abs(stride) + from(0, 1) * from(0, 30);
  }
  return {made.build(from(0, 3) == 0 ? 8 : offset), std::move(offsets)};
}

std::vector<std::int64_t> walk(const layout& shape, std::size_t position, std::size_t bytes) {
  std::vector<std::int64_t> offsets;
  shape.for_each_run(position, bytes, [&](auto offset, auto size, auto count, auto stride) {
    for (std::size_t index = 0; index < count * size; ++index) {
      offsets.push_back(offset + index / size * stride + index % size);
    }
  });
  return offsets;
}

}  // namespace

TEST_CASE("any stretch of a layout packs, unpacks and walks as its list of bytes does") {
  std::mt19937 random(16);
  int unpacked = 0;
  for (int round = 0; round < 600; ++round) {
    const auto [made, one] = random_layout(random, round % 3);
    REQUIRE(made->size() == one.size());
    if (one.empty() || one.size() > 4000) continue;
    const std::shared_ptr<const layout>& shape = made;
    std::vector<std::int64_t> all;
    for (int item = 0, items = 1 + static_cast<int>(random() % 9); item < items; ++item) {
      for (const std::int64_t each : one) all.push_back(item * shape->extent() + each);
    }
    const auto [lower, upper] = shape->bounds_of(all.size());
    REQUIRE(lower == std::ranges::min(all));
    REQUIRE(upper == std::ranges::max(all) + 1);
    std::vector<std::byte> memory(upper - lower);
    for (std::byte& each : memory) each = static_cast<std::byte>(random());
    const auto view_of = [&, start = lower](std::vector<std::byte>& bytes) {
      return buffer_view(
          reinterpret_cast<std::byte*>(reinterpret_cast<std::intptr_t>(bytes.data()) - start),
          all.size(), shape.get());
    };

    const std::size_t position = round % 4 == 0 ? 0 : random() % all.size();
    const std::size_t rest = all.size() - position;
    const std::vector wanted(all.begin() + position,
                             all.begin() + position + (round % 5 == 0 ? rest : random() % rest));
    std::vector<std::byte> expected;
    expected.reserve(wanted.size());
    for (const std::int64_t each : wanted) expected.push_back(memory[each - lower]);
    std::vector<std::byte> packed(wanted.size());
    view_of(memory).pack(position, packed);
    REQUIRE(packed == expected);

    REQUIRE(walk(*shape, position, wanted.size()) == wanted);
    const std::span run = view_of(memory).run_at(position);
    REQUIRE(run.data() == &memory[all[position] - lower]);
    REQUIRE(&run.back() == &memory[all[position + run.size() - 1] - lower]);

    // Bytes that it names twice get the same value twice.
    std::vector<std::byte> target(memory.size());
    std::vector<std::byte> model(memory.size());
    for (const std::int64_t each : wanted) model[each - lower] = memory[each - lower];
    view_of(target).unpack(position, packed);
    REQUIRE(target == model);
    for (const std::int64_t each : all) model[each - lower] = memory[each - lower];
    copy_between(view_of(target), view_of(memory));
    REQUIRE(target == model);
    ++unpacked;
  }
  CHECK(unpacked > 300);
}

TEST_CASE("a regular pattern is a few loops, however it was listed") {
  const auto series_in = [](const layout& shape) {
    int count = 0;
    shape.for_each_run(0, shape.size(), [&](auto... /*runs*/) { ++count; });
    return count;
  };
  layout::builder listed;
  for (int index = 0; index < 10'000; ++index) listed.add_run(index * 24L, 8);
  CHECK(series_in(*listed.build(0)) == 1);

  double* const none = nullptr;
  const auto block = parley::strided(none, 1000, 1024, 3).repeated(1000, 1 << 21);
  CHECK(block.size() == 3'000'000);
  CHECK(series_in(*block.bytes().shape) == 1000);
  CHECK_THROWS_AS(parley::strided(none, SIZE_MAX / 4, 2), parley::error);
}

TEST_CASE("a long copy is exact at any alignment") {
  std::mt19937 random(18);
  std::vector<std::byte> from(5000);
  for (std::byte& each : from) each = static_cast<std::byte>(random());
  for (int round = 0; round < 300; ++round) {
    std::vector<std::byte> to(from.size());
    std::vector<std::byte> expected = to;
    const std::size_t size = 2000 + random() % 2800;
    const std::size_t source = random() % 128;
    const std::size_t target = random() % 128;
    std::copy_n(&from[source], size, &expected[target]);
    parley::detail::copy_long(&to[target], &from[source], size);
    REQUIRE((to == expected));
  }
}
