// Strided accesses against a plain model, and accumulates of ranges against atomics on one element.
#include <algorithm>
#include <atomic>
#include <csignal>
#include <numeric>
#include <random>
#include <thread>

#include "job/job.hpp"
#include "window/state.hpp"

namespace parley::test::window_accesses {
namespace {

enum class memory { allocated, own, from_allocator };

template <class T>
struct any_window {
  any_window(const group& ranks, memory kind, std::size_t count, const window_options& chosen)
      : plain(kind == memory::own ? count : 0),
        sharable(kind == memory::from_allocator ? count : 0),
        win(kind == memory::allocated
                ? window<T>::allocate(ranks, count, chosen)
                : window<T>::over(ranks, kind == memory::own ? std::span(plain) : sharable,
                                  chosen)) {}

  std::vector<T> plain;
  std::vector<T, allocator<T>> sharable;
  window<T> win;
};

/// Two nested loops over blocks that do not overlap.
struct nest {
  /// It has `planes * rows * length` elements, within `room`.
  nest(std::mt19937& random, std::size_t in_planes, std::size_t in_rows, std::size_t in_length,
       std::size_t room)
      : planes(in_planes), rows(in_rows), length(in_length) {
    const auto some = [&](std::size_t most) { return random() % (most + 1); };
    const std::size_t row = length + some(2) * some(length);
    const std::size_t plane = rows * row + some(5);
    row_stride = static_cast<std::ptrdiff_t>(row) * (some(3) == 0 ? -1 : 1);
    plane_stride = static_cast<std::ptrdiff_t>(plane) * (some(3) == 0 ? -1 : 1);
    first = some(room - planes * plane) + (row_stride < 0 ? (rows - 1) * row : 0) +
            (plane_stride < 0 ? (planes - 1) * plane : 0);
  }

  [[nodiscard]] std::size_t place_of(std::size_t index) const {
    const auto block = static_cast<std::ptrdiff_t>(index / length);
    const auto per_plane = static_cast<std::ptrdiff_t>(rows);
    return first + index % length +
           static_cast<std::size_t>(block % per_plane * row_stride +
                                    block / per_plane * plane_stride);
  }

  std::size_t planes;
  std::size_t rows;
  std::size_t length;
  std::size_t first;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t plane_stride;
};

template <class T>
void check_strided_accesses(memory kind, bool vector_accumulates, unsigned seed) {
  const auto [world, next, previous] = circle();
  const std::size_t most = scaled(20'000, 3'000);
  const std::size_t room = 3 * most + 100;
  any_window<T> made(world, kind, room, {.vector_accumulates = vector_accumulates});
  const window<T>& win = made.win;
  std::vector<T> model(room);  // of the next rank's part
  std::vector<T> noise(room);
  std::mt19937 random(seed + 100 * static_cast<unsigned>(world.rank()));
  for (T& each : noise) each = static_cast<T>(random() % 100);

  for (std::size_t turn = 0; turn < scaled(24, 8); ++turn) {
    const std::size_t planes = 1 + random() % 4;
    const std::size_t length = std::array{1, 1, 2, 3, 40, 700}.at(random() % 6);
    const std::size_t rows =
        1 + random() % (turn % 3 == 0 ? most / planes / length : 1 + 9 / length);
    const std::size_t count = planes * rows * length;
    const nest there(random, planes, rows, length, room);
    const nest here(random, 1, planes * (length % 2 == 0 ? 2 : 1) * rows,
                    length / (length % 2 == 0 ? 2 : 1), room);
    const bool is_strided_there = random() % 4 != 0;
    const bool is_strided_here = !is_strided_there || random() % 2 == 0;
    const auto what = random() % 3;
    CAPTURE(seed, turn, planes, rows, length, is_strided_there, is_strided_here, what);

    std::vector<T> local = noise;
    std::vector<T> expected = noise;
    const auto start = [&, next = next](const auto& where, auto values) {
      if (what == 0) return win.put(next, where, values);
      if (what == 1) return win.get(next, where, values);
      return win.accumulate(next, where, values, op::sum);
    };
    const auto start_with = [&](auto values) {
      if (!is_strided_there) return start(std::size_t{7}, values);
      return start(section<T>(there.first, rows, there.row_stride, length)
                       .repeated(planes, there.plane_stride),
                   values);
    };
    auto started =
        is_strided_here
            ? start_with(strided(&local[here.first], here.rows, here.row_stride, here.length))
            : start_with(std::span(local).first(count));
    started.get();
    win.flush(next).get();

    for (std::size_t index = 0; index < count; ++index) {
      T& theirs = model[is_strided_there ? there.place_of(index) : 7 + index];
      T& ours = expected[is_strided_here ? here.place_of(index) : index];
      if (what == 0) theirs = ours;
      if (what == 1) ours = theirs;
      if (what == 2) theirs = static_cast<T>(theirs + ours);
    }
    REQUIRE((local == expected));
    win.get(next, 0, local).get();
    REQUIRE((local == model));
  }
  made.win.close().get();
}

}  // namespace

TEST_CASE("strided puts, gets and accumulates do what loops over the elements do", "[windows]") {
  const memory kind = GENERATE(memory::allocated, memory::own, memory::from_allocator);
  CAPTURE(kind);
  check_strided_accesses<double>(kind, true, 1);
  check_strided_accesses<std::int32_t>(kind, false, 2);
  check_strided_accesses<std::uint8_t>(kind, true, 3);
}

TEST_CASE("a section that leaves the part, or has another size, changes nothing", "[windows]") {
  const auto [world, next, previous] = circle();
  any_window<word> made(world, GENERATE(memory::allocated, memory::own), 10, {});
  const window<word>& win = made.win;
  std::array<word, 4> four{1, 2, 3, 4};
  REQUIRE(failure_of(win.put(next, section<word>(1, 4, 3), four)) == errc::out_of_range);
  REQUIRE(failure_of(win.get(next, section<word>(8, 4, -3), four)) == errc::out_of_range);
  REQUIRE(failure_of(win.put(next, section<word>(SIZE_MAX, 4, 1), four)) == errc::out_of_range);
  REQUIRE(failure_of(win.put(next, 7, strided(four.data(), 4, 1))) == errc::out_of_range);
  REQUIRE(failure_of(win.accumulate(next, section<word>(0, 3, 2), four, op::sum)) ==
          errc::size_mismatch);
  win.put(next, section<word>(0, 0, 2), std::span<word>()).get();
  win.fence().get();
  REQUIRE(std::ranges::count(win.local(), 0) == 10);
  win.fence().get();
  win.put(next, section<word>(0, 4, -3).at(9), std::vector<word>{1, 2, 3, 4}).get();
  win.fence().get();
  REQUIRE(std::ranges::equal(win.local(), std::vector<word>{4, 0, 0, 3, 0, 0, 2, 0, 0, 1}));
  made.win.close().get();
}

TEST_CASE("the target checks each block of a strided access", "[windows]") {
  const auto [world, next, previous] = circle();
  std::vector<word> storage(16);
  auto win = window<word>::over(world, std::span(storage).first(4));
  detail::window_state& state = *win.core().state();
  state.parts[static_cast<std::size_t>(next)] = {.count = 16, .id = state.part_of(next).id};
  const std::array<word, 5> ones{1, 1, 1, 1, 1};
  for (const auto& where : {section<word>(0, 5, 2), section<word>(8, 5, -2)}) {
    win.accumulate(next, where, ones, op::sum).get();
    REQUIRE(failure_of(win.flush(next)) == errc::out_of_range);
  }
  win.close().get();
  REQUIRE(storage == std::vector<word>(16));
}

TEST_CASE("accumulates with vector instructions lose no update to each other or to single atomics",
          "[windows]") {
  const group world = circle().world;
  const memory kind = GENERATE(memory::allocated, memory::own, memory::from_allocator);
  CAPTURE(kind);
  constexpr std::size_t width = 2100;
  constexpr std::size_t hot = 4;
  const std::size_t turns = scaled(150, 10);
  any_window<word> made(world, kind, width, {.vector_accumulates = true});
  const window<word>& win = made.win;

  // The ranges go on for as long as the single atomics do.
  std::atomic<bool> has_finished = false;
  word ranges = 0;
  std::thread second([&] {
    const std::vector<word> ones(width, 1);
    for (bool is_last = false; !is_last; ++ranges) {
      is_last = has_finished;
      win.accumulate(0, 0, std::span(ones).first(ranges % 16 == 0 ? width : 4 * hot), op::sum)
          .get();
      win.accumulate(0, section<word>(0, hot, 2), std::span(ones).first(hot), op::sum).get();
      win.flush(0).get();
      std::this_thread::yield();  // the two threads may share a CPU
    }
  });
  bool has_risen = true;
  word last = 0;
  for (std::size_t turn = 0; turn < turns; ++turn) {
    const word before = win.fetch_and_op(0, 0, 1, op::sum).get();
    has_risen = has_risen && std::exchange(last, before + 1) <= before;
    for (int burst = 0; burst < 20; ++burst) win.accumulate(0, 1, 1, op::sum).get();
  }
  has_finished = true;
  second.join();
  win.fence().get();

  const word all_ranges = world.allreduce(ranges, op::sum).get();
  const word singles = turns * static_cast<word>(world.size());
  REQUIRE(has_risen);
  REQUIRE(win.load(0, 0).get() == 2 * all_ranges + singles);
  REQUIRE(win.load(0, 1).get() == all_ranges + 20 * singles);
  REQUIRE(win.load(0, width - 1).get() == world.allreduce((ranges + 15) / 16, op::sum).get());
  made.win.close().get();
}

TEST_CASE("an atomic gives its result also where it needs no request", "[windows]") {
  const auto [world, next, previous] = circle();
  any_window<word> made(world, GENERATE(memory::own, memory::from_allocator), 3000,
                        {.vector_accumulates = true});
  const window<word>& win = made.win;
  for (word turn = 0; turn < 50; ++turn) {
    REQUIRE(win.exchange(next, 5, 3 * turn + 1).get() == 3 * turn);
    REQUIRE(win.compare_and_swap(next, 5, 0, 9).get() == 3 * turn + 1);
    REQUIRE(win.compare_and_swap(next, 5, 3 * turn + 1, 3 * turn + 2).get() == 3 * turn + 1);
    REQUIRE(win.fetch_and_op(next, 5, 1, op::sum).get() == 3 * turn + 2);
    REQUIRE(win.load(next, 5).get() == 3 * turn + 3);
  }
  made.win.close().get();
}

TEST_CASE("whatever way each access takes, it sees those before the last fence", "[windows]") {
  const group pair = circle().world.split(everyone().rank() / 2).get();
  const int other = pair.size() - 1 - pair.rank();
  constexpr std::size_t count = 10'000;
  any_window<word> made(pair, memory::own, count, {.vector_accumulates = true});
  const window<word>& win = made.win;
  std::vector<word> seen(count);
  for (word turn = 1; turn <= scaled(200, 20); ++turn) {
    win.put(other, count - 1, 2 * turn).get();
    win.fence().get();
    win.accumulate(other, count - 1, 1, op::sum).get();
    win.fence().get();
    const auto room = std::span(seen).last(turn % 2 == 0 ? count : 1);
    win.get(other, count - room.size(), room).get();
    REQUIRE(seen.back() == 2 * turn + 1);
    win.fence().get();
  }
  made.win.close().get();
}

TEST_CASE("a flush of all ranks visits only those that are in use", "[windows]") {
  const auto [world, next, previous] = circle();
  any_window<word> made(world, memory::own, 1, {});
  detail::window_state& state = *made.win.core().state();
  const auto in_use = [&] {
    const detail::lane::guard held(*state.members.home);
    return state.route->targets_in_use();
  };
  REQUIRE(in_use().empty());
  made.win.accumulate(next, 0, 1, op::sum).get();
  // Under `shuffle` it may not have started yet.
  if (!state.is_shuffled) REQUIRE(in_use() == std::vector<int>(next != world.rank() ? 1 : 0, next));
  made.win.flush().get();
  REQUIRE(in_use().empty());
  made.win.close().get();
}

// Under `--keep-going`, on four ranks of one host.
TEST_CASE("atomics and locks go on after ranks have died in the middle of theirs",
          "[.window-losses]") {
  const group world = circle().world;
  const window_options chosen{.vector_accumulates = true};
  any_window<word> mapped(world, memory::allocated, 100, chosen);
  any_window<word> unmapped(world, memory::own, 100, chosen);
  if (world.rank() == 2) mapped.win.lock(1).get();
  world.barrier().get();
  for (const auto* each : {&mapped, &unmapped}) {
    const detail::host_control& control = each->win.core().state()->control;
    if (world.rank() == 2) control.exclude(0);
    if (world.rank() == 3) control.enter(1);
  }
  if (world.rank() >= 2) {
    for (const int survivor : {0, 1}) world.send(survivor, 0).get();
    for (const int survivor : {0, 1}) world.receive<int>(survivor).get();
    std::raise(SIGKILL);
  }
  for (const int victim : {2, 3}) world.receive<int>(victim).get();
  for (const int victim : {2, 3}) world.send(victim, 0).get();

  const int other = 1 - world.rank();
  const std::vector<word> ones(100, 1);
  for (const auto* each : {&unmapped, &mapped}) {
    REQUIRE(each->win.fetch_and_op(other, 0, 1, op::sum).get() == 0);
    each->win.accumulate(other, 0, ones, op::sum).get();
    REQUIRE(each->win.load(other, 0).get() == 2);
  }
  REQUIRE(failure_of(mapped.win.lock(1)) == errc::rank_lost);
  mapped.win.lock(1).get();
  mapped.win.unlock(1).get();
  for (const int victim : {2, 3})
    REQUIRE(failure_of(world.receive<int>(victim)) == errc::rank_lost);
  world.subgroup(std::vector{0, 1}).get().barrier().get();
}

}  // namespace parley::test::window_accesses
