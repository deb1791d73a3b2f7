// The parts of windows that need no second rank.
#include <algorithm>
#include <random>

#include "collective/kernels.hpp"
#include "window/control.hpp"
#include "window/request_tuner.hpp"
#include "window/segments.hpp"

#include "support/catch.hpp"

namespace parley::detail::window_parts {
namespace {

using namespace std::chrono_literals;

template <class T>
void check_kernels(std::mt19937& random) {
  const auto apply = [](builtin which, T left, T right) {
    if (which == builtin::min) return std::min(left, right);
    if (which == builtin::max) return std::max(left, right);
    if constexpr (std::is_integral_v<T>) {
      if (which == builtin::bit_xor) return static_cast<T>(left ^ right);
    }
    return static_cast<T>(which == builtin::sum ? left + right : left * right);
  };
  std::vector which{builtin::sum, builtin::product, builtin::min, builtin::max};
  if (std::is_integral_v<T>) which.push_back(builtin::bit_xor);
  std::vector<T> left(2400);
  std::vector<T> right(left.size());
  for (T& each : left) each = static_cast<T>(static_cast<int>(random() % 200) - 100);
  for (T& each : right) each = static_cast<T>(random() % 100);
  for (int set = 0; set <= static_cast<int>(best_instruction_set()); ++set) {
    for (const builtin each : which) {
      for (const std::size_t count : {random() % 100, 2048 / sizeof(T) + random() % 200}) {
        const std::size_t first = random() % 64;
        CAPTURE(sizeof(T), set, each, first, count);
        std::vector<T> found = left;
        std::vector<T> expected = left;
        for (std::size_t at = 0; at < count; ++at)
          expected[first + at] = apply(each, left[first + at], right[at]);
        auto* const out = reinterpret_cast<std::byte*>(&found[first]);
        builtin_fold(each, number_kind_of<T>, sizeof(T), static_cast<instruction_set>(set))(
            nullptr, out, reinterpret_cast<const std::byte*>(right.data()), out, count * sizeof(T));
        REQUIRE((found == expected));
      }
    }
  }
}

TEST_CASE("each instruction set gives the same results, at any alignment and length") {
  std::mt19937 random(1);
  check_kernels<std::int8_t>(random);
  check_kernels<std::uint16_t>(random);
  check_kernels<std::int32_t>(random);
  check_kernels<std::uint64_t>(random);
  check_kernels<float>(random);
  check_kernels<double>(random);
}

TEST_CASE("the segments of a layout's pieces list its bytes in order, and fit their room") {
  std::mt19937 random(GENERATE(range(0U, 30U)));
  layout::builder made;
  std::vector<std::int64_t> expected;
  const std::size_t usual = 8 * (random() % 3);
  for (int part = 0; part < 40; ++part) {
    const std::size_t length = usual != 0 ? usual : 8 * (1 + random() % 50);
    const std::size_t count = random() % 3 == 0 ? 1 + random() % 20 : 1;
    const std::int64_t scale = random() % 8 == 0 ? std::int64_t{1} << 32U : 8;
    const std::int64_t offset = (static_cast<std::int64_t>(random() % 2000) - 1000) * scale;
    const std::int64_t stride = (static_cast<std::int64_t>(random() % 200) - 100) * scale;
    made.add_runs(offset, length, count, stride);
    for (std::size_t at = 0; at < length * count; at += 8) {
      expected.push_back(offset + static_cast<std::int64_t>(at / length) * stride +
                         static_cast<std::int64_t>(at % length));
    }
  }
  const auto shape = std::move(made).build(0);
  const std::size_t room = std::array<std::size_t, 3>{224, 4096, largest_piece}.at(random() % 3);
  std::vector<std::int64_t> found;
  std::vector<segment> list;
  while (8 * found.size() < shape->size()) {
    const std::size_t at = 8 * found.size();
    const std::size_t bytes = cut_piece(*shape, at, shape->size() - at, room, list);
    REQUIRE(bytes > 0);
    REQUIRE(bytes + list.size() * sizeof(segment) <= room);
    for (const segment& each : list) {
      for (std::int64_t byte = 0; byte < std::int64_t{each.length} * each.count; byte += 8)
        found.push_back(each.offset + byte / each.length * each.stride + byte % each.length);
    }
    REQUIRE(8 * found.size() == at + bytes);
  }
  REQUIRE((found == expected));
}

TEST_CASE("a lock's word does what a list of its holders does, for any number of ranks") {
  const int places = GENERATE(2, 5, 62, 63, 200, 992);
  std::mt19937 random(static_cast<unsigned>(places));
  lock_word::storage shared{};
  const lock_word word(shared, places / 2, places);
  std::vector<int> holders;
  bool is_exclusive = false;
  bool is_closed = false;
  for (int turn = 0; turn < 1000; ++turn) {
    const bool picks_holder = !holders.empty() && random() % 2 == 0;
    const int place = picks_holder ? holders[random() % holders.size()]
                                   : static_cast<int>(random() % static_cast<unsigned>(places));
    const bool holds = std::ranges::count(holders, place) != 0;
    const lock_mode mode = random() % 3 == 0 ? lock_mode::exclusive : lock_mode::shared;
    const bool fits = holders.empty() || (mode == lock_mode::shared && !is_exclusive);
    const auto step = random() % 8;
    CAPTURE(places, turn, place, step);
    if (step < 3) {
      const bool succeeds = fits && !holds && !is_closed;
      REQUIRE(word.try_take(place, mode).has_succeeded == succeeds);
      if (succeeds) holders.push_back(place);
      if (succeeds) is_exclusive = mode == lock_mode::exclusive;
    } else if (step < 6) {
      const lock_word::outcome given = word.give_back(place);
      REQUIRE(given.has_succeeded == holds);
      REQUIRE(given.must_tell_owner == (holds && is_closed));
      std::erase(holders, place);
    } else if (step == 6) {
      REQUIRE(word.evict(place) == holds);
      std::erase(holders, place);
    } else {
      is_closed = random() % 3 == 0;
      is_closed ? word.close() : word.open();
      if (is_closed) REQUIRE(word.admits(mode) == fits);
    }
  }
}

TEST_CASE("a table of attached memory covers only what is attached, as long as it has room") {
  attached_table table{};
  for (std::uintptr_t start = 1000; start <= 40'000; start += 1000) table.add(start, 100);
  REQUIRE(table.covers(1000, 100));
  REQUIRE(table.covers(32'099, 1));
  REQUIRE_FALSE(table.covers(1001, 100));
  REQUIRE_FALSE(table.covers(999, 2));
  REQUIRE_FALSE(table.covers(33'000, 1));
  table.remove(1000);
  table.add(50'000, 1);
  REQUIRE_FALSE(table.covers(1000, 1));
  REQUIRE(table.covers(50'000, 1));
}

TEST_CASE("requests are used while their answers are quick, and tried seldom while they are slow") {
  request_tuner tuner;
  const auto requests_among = [&](int accesses, duration answer) {
    int requests = 0;
    for (int turn = 0; turn < accesses; ++turn) {
      if (!tuner.prefers_kernel(1, 8)) {
        ++requests;
        tuner.note_wait(answer);
      }
      tuner.note_flush();
    }
    return requests;
  };
  REQUIRE(requests_among(1000, 200ns) > 950);
  requests_among(1, 5ms);
  REQUIRE(requests_among(1000, 200ns) == 1000);
  REQUIRE(requests_among(100'000, 1ms) < 10);
  REQUIRE_FALSE(tuner.prefers_kernel(100'000, 800'000));
  REQUIRE(requests_among(300'000, 200ns) > 100'000);
}

}  // namespace
}  // namespace parley::detail::window_parts
