// Windows, over whichever component the job's settings select.
#include <atomic>
#include <numeric>
#include <thread>

#include "job/job.hpp"
#include "window/state.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

enum class memory { allocated, own };

/// A window of either kind, with its memory.
template <class T>
struct made_window {
  made_window(const group& ranks, memory kind, std::size_t count, const window_options& chosen = {})
      : storage(kind == memory::own ? count : 0),
        win(kind == memory::own ? window<T>::over(ranks, storage, chosen)
                                : window<T>::allocate(ranks, count, chosen)) {}

  std::vector<T> storage;
  window<T> win;
};

template <class Make>
errc failure_to_make(Make make) {
  try {
    static_cast<void>(make());
  } catch (const error& failed) {
    return static_cast<errc>(failed.code().value());
  }
  return {};
}

template <class T>
void check_arithmetic(const group& world, memory kind) {
  made_window<T> made(world, kind, 8);
  const window<T>& win = made.win;
  const int next = (world.rank() + 1) % world.size();
  const auto turn = [&](auto operation, int operand) {
    return win.fetch_and_op(next, 1, static_cast<T>(operand), operation).get();
  };
  REQUIRE(win.exchange(next, 1, T{5}).get() == T{0});
  REQUIRE(turn(op::sum, 2) == T{5});
  REQUIRE(turn(op::product, 3) == T{7});
  REQUIRE(turn(op::min, 12) == T{21});
  REQUIRE(turn(op::max, 14) == T{12});
  REQUIRE(win.compare_and_swap(next, 1, T{13}, T{1}).get() == T{14});
  REQUIRE(win.compare_and_swap(next, 1, T{14}, T{6}).get() == T{14});
  if constexpr (std::is_integral_v<T>) {
    REQUIRE(turn(op::bit_or, 9) == T{6});
    REQUIRE(turn(op::bit_and, 13) == T{15});
    REQUIRE(turn(op::bit_xor, 11) == T{13});
  }
  REQUIRE(turn(op::min, -1) == T{6});
  REQUIRE(win.load(next, 1).get() == (std::is_signed_v<T> ? static_cast<T>(-1) : T{6}));
  REQUIRE(win.load(next, 0).get() == T{0});
  REQUIRE(win.load(next, 2).get() == T{0});
  made.win.close().get();
}

}  // namespace

TEST_CASE("puts and gets of any size reach parts of different sizes", "[windows]") {
  const auto [world, next, previous] = circle();
  const memory kind = GENERATE(memory::allocated, memory::own);
  const auto size_of = [](int rank) {
    return telling_sizes().back() + 3 + static_cast<std::size_t>(rank);
  };
  made_window<std::byte> made(world, kind, size_of(world.rank()));
  const window<std::byte>& win = made.win;
  REQUIRE(win.size(next) == size_of(next));
  REQUIRE(win.local().size() == size_of(world.rank()));

  for (std::size_t index = 0; index < telling_sizes().size(); index += scaled(1, 3)) {
    const std::size_t size = telling_sizes()[index];
    CAPTURE(size);
    win.put(next, size_of(next) - size, pattern(size + static_cast<std::size_t>(next), size)).get();
    win.fence().get();
    REQUIRE(is_pattern(size + static_cast<std::size_t>(world.rank()), win.local().last(size)));
    std::vector<std::byte> fetched(size);
    win.get(previous, size_of(previous) - size, fetched).get();
    REQUIRE(is_pattern(size + static_cast<std::size_t>(previous), fetched));
    win.fence().get();
  }
  REQUIRE(win.local().front() == std::byte{0});
  made.win.close().get();
}

TEST_CASE("many puts are complete after one flush, also if their futures are dropped",
          "[windows]") {
  const auto [world, next, previous] = circle();
  const std::size_t count = scaled(3000, 300);
  made_window<word> made(world, GENERATE(memory::allocated, memory::own), count);
  for (std::size_t index = 0; index < count; ++index)
    static_cast<void>(made.win.put(next, index, index + 1));
  made.win.flush(next).get();
  world.send(next, 0).get();
  world.receive<int>(previous).get();
  std::vector<word> expected(count);
  std::iota(expected.begin(), expected.end(), 1);
  REQUIRE(std::ranges::equal(made.win.local(), expected));
  made.win.close().get();
}

TEST_CASE("each atomic does its arithmetic, on every type", "[windows]") {
  const group world = circle().world;
  const memory kind = GENERATE(memory::allocated, memory::own);
  check_arithmetic<std::int8_t>(world, kind);
  check_arithmetic<std::uint16_t>(world, kind);
  check_arithmetic<std::int32_t>(world, kind);
  check_arithmetic<std::uint64_t>(world, kind);
  check_arithmetic<float>(world, kind);
  check_arithmetic<double>(world, kind);
}

TEST_CASE("atomics on one element lose no update, whichever path and thread they take",
          "[windows]") {
  const group world = circle().world;
  const memory kind = GENERATE(memory::allocated, memory::own);
  const bool by_device = GENERATE(false, true);
  const std::size_t turns = scaled(200, 20);
  constexpr std::size_t width = 20;
  made_window<word> made(world, kind, world.rank() == 0 ? 2 + width : 0,
                         {.device_atomics = by_device});
  const window<word>& win = made.win;

  std::atomic<word> tickets = 0;
  const auto work = [&] {
    const std::vector<word> ones(width, 1);
    for (std::size_t turn = 0; turn < turns; ++turn) {
      tickets += win.fetch_and_op(0, 0, 1, op::sum).get();
      for (word seen = win.load(0, 1).get();;) {
        const word found = win.compare_and_swap(0, 1, seen, seen + 1).get();
        if (std::exchange(seen, found) == found) break;
      }
      if (turn % 10 == 0) win.accumulate(0, 2, ones, op::sum).get();
    }
  };
  std::thread second(work);
  work();
  second.join();
  win.fence().get();

  const word total = 2 * turns * static_cast<word>(world.size());
  REQUIRE(world.allreduce(tickets.load(), op::sum).get() == total * (total - 1) / 2);
  REQUIRE(win.load(0, 1).get() == total);
  REQUIRE(win.load(0, 1 + width).get() == total / 10);
  made.win.close().get();
}

TEST_CASE("an accumulate of many packets combines every element once", "[windows]") {
  const group world = circle().world;
  const std::size_t count = scaled(50'001, 5'001);
  made_window<double> made(world, GENERATE(memory::allocated, memory::own), count);
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 0.0);
  made.win.accumulate(0, 0, values, op::sum).get();
  made.win.fence().get();
  for (double& each : values) each *= world.rank() == 0 ? world.size() : 0;
  REQUIRE(std::ranges::equal(made.win.local(), values));
  made.win.close().get();
}

TEST_CASE("a notification comes after its data, in order, and can be picked or cancelled",
          "[windows]") {
  const auto [world, next, previous] = circle();
  constexpr std::size_t large = 40'000;
  made_window<std::byte> made(world, GENERATE(memory::allocated, memory::own), large + 2);
  const window<std::byte>& win = made.win;
  auto never = win.receive_notification(any_rank, tag{9});
  auto first = win.put_and_notify(next, 2, pattern(1, large), tag{1});
  auto second = win.put_and_notify(next, 0, std::byte{7}, tag{2});
  auto third = win.put_and_notify(next, 1, std::byte{8}, tag{3});

  REQUIRE(win.receive_notification(previous, tag{3}).get().offset == 1);
  REQUIRE(win.local()[1] == std::byte{8});
  const notification oldest = win.receive_notification(any_rank, any_tag).get();
  REQUIRE(std::tuple(oldest.source, oldest.tag.value, oldest.offset, oldest.count) ==
          std::tuple(previous, 1, std::size_t{2}, large));
  REQUIRE(is_pattern(1, win.local().last(large)));
  REQUIRE(win.receive_notification(previous, any_tag).get().tag == tag{2});
  REQUIRE(never.cancel());
  REQUIRE(failure_of(never) == errc::cancelled);
  for (auto* each : {&first, &second, &third}) each->get();
  made.win.close().get();
}

TEST_CASE("an exclusive lock keeps out all others, and shared ones let each other in",
          "[windows]") {
  const group world = circle().world;
  made_window<word> made(world, GENERATE(memory::allocated, memory::own), 2);
  const window<word>& win = made.win;
  const std::size_t turns = scaled(30, 5);
  for (std::size_t turn = 0; turn < turns; ++turn) {
    std::array<word, 2> pair{};
    win.lock(0).get();
    win.get(0, 0, pair).get();
    for (const std::size_t index : {0, 1}) win.put(0, index, pair.at(index) + 1).get();
    win.unlock(0).get();

    win.lock_shared(0).get();
    win.get(0, 0, pair).get();
    win.unlock(0).get();
    REQUIRE(pair[0] == pair[1]);
  }
  world.barrier().get();

  win.lock_shared(0).get();
  world.barrier().get();  // all hold it at once
  REQUIRE(win.load(0, 0).get() == turns * static_cast<word>(world.size()));
  auto alone = win.lock(0);
  REQUIRE_FALSE(alone.wait_for(1ms));
  win.unlock(0).get();
  alone.get();
  made.win.close().get();  // which gives the lock to the next rank
}

TEST_CASE("ranks of one host see each other's allocated parts", "[windows]") {
  const group host = circle().world.split_by_host().get();
  const bool contiguous = GENERATE(false, true);
  auto win = window<int>::allocate(host, static_cast<std::size_t>(host.rank()) + 1,
                                   {.contiguous = contiguous});
  win.local().back() = host.rank() + 1;
  win.fence().get();
  for (int rank = 0; rank < host.size(); ++rank) {
    REQUIRE(win.direct(rank).back() == rank + 1);
    if (!contiguous) REQUIRE(std::bit_cast<std::uintptr_t>(win.direct(rank).data()) % 4096 == 0);
    if (contiguous)
      REQUIRE(win.direct(rank).data() - win.direct(0).data() == rank * (rank + 1) / 2);
  }
  win.close().get();
}

TEST_CASE("a window starts as zeros and is its own, whatever windows came before", "[windows]") {
  const group world = circle().world;
  const group alone = world.split(world.rank()).get();
  const group most = world.split(world.rank() == 0 ? 1 : 0).get();
  for (const group& ranks : {world, world, most, world, alone, alone, most, most}) {
    auto win = window<word>::allocate(ranks, 600 - static_cast<std::size_t>(ranks.size()));
    REQUIRE(std::ranges::count(win.local(), 0) == std::ssize(win.local()));
    std::ranges::fill(win.local(), world.rank() + 1);
    world.barrier().get();
    REQUIRE(std::ranges::count(win.local(), world.rank() + 1) == std::ssize(win.local()));
    win.close().get();
  }
}

TEST_CASE("a mistake fails that one future, and changes nothing", "[windows]") {
  const auto [world, next, previous] = circle();
  made_window<word> made(world, GENERATE(memory::allocated, memory::own), 4,
                         {.device_atomics = true});
  window<word>& win = made.win;
  std::array<word, 2> two{1, 1};
  REQUIRE(failure_of(win.put(next, 3, two)) == errc::out_of_range);
  REQUIRE(failure_of(win.get(next, SIZE_MAX, two)) == errc::out_of_range);
  REQUIRE(failure_of(win.accumulate(next, SIZE_MAX / 8 + 1, two, op::sum)) == errc::out_of_range);
  REQUIRE(failure_of(win.load(next, 4)) == errc::out_of_range);
  REQUIRE(failure_of(win.put_and_notify(next, 4, word{1})) == errc::out_of_range);
  REQUIRE(failure_of(win.put_and_notify(next, 0, word{1}, any_tag)) == errc::invalid_tag);
  REQUIRE(failure_of(win.put(world.size(), 0, two)) == errc::invalid_rank);
  REQUIRE(failure_of(win.flush(-1)) == errc::invalid_rank);
  REQUIRE(failure_of(win.unlock(next)) == errc::invalid_argument);
  REQUIRE(failure_of(win.fetch_and_op(next, 0, 1, op::max)) == errc::invalid_argument);
  win.put(next, 4, std::span<const word>{}).get();
  win.fence().get();
  REQUIRE(std::ranges::count(win.local(), 0) == 4);

  win.close().get();
  REQUIRE(failure_of(win.put(next, 0, two)) == errc::closed);
  REQUIRE(failure_of(win.close()) == errc::closed);
  REQUIRE(failure_to_make([&] { return win.local(); }) == errc::closed);
}

TEST_CASE("the target checks an access that its origin did not", "[windows]") {
  const auto [world, next, previous] = circle();
  std::vector<word> storage(8);
  auto win = window<word>::over(world, std::span(storage).first(4));
  detail::window_state& state = *win.core().state();
  state.parts[static_cast<std::size_t>(next)] = {.count = 8, .id = state.part_of(next).id};
  REQUIRE(failure_of(win.exchange(next, 4, 1)) == errc::out_of_range);
  win.accumulate(next, 3, std::array<word, 2>{1, 1}, op::sum).get();
  REQUIRE(failure_of(win.flush(next)) == errc::out_of_range);
  win.close().get();
  REQUIRE(storage == std::vector<word>(8));
}

TEST_CASE("a window that cannot be made fails on all ranks, and the next can be", "[windows]") {
  const group world = circle().world;
  const bool is_odd = world.rank() == world.size() - 1;
  REQUIRE(failure_to_make([&] {
            return window<word>::allocate(world, is_odd ? SIZE_MAX / 4 : 1);
          }) == errc::window_failed);
  if (world.size() > 1) {
    REQUIRE(failure_to_make([&] {
              return window<word>::allocate(world, 1, {.contiguous = is_odd});
            }) == errc::collective_mismatch);
  }
  const auto inside = [&] {
    return failure_to_make([&] { return window<word>::allocate(world, 1); });
  };
  REQUIRE(world.barrier().then(inside).get() == errc::would_block);
  window<word>::allocate(world, 0).close().get();
}

TEST_CASE("once a window is destroyed its memory is left alone, and fences fail", "[windows]") {
  const group world = circle().world;
  const memory kind = GENERATE(memory::allocated, memory::own);
  made_window<word> made(world, kind, 1);
  if (world.rank() == 0) made.win = {};
  world.barrier().get();
  if (world.rank() != 0) {
    REQUIRE(failure_of(made.win.put(0, 0, word{1})) ==
            (kind == memory::own ? errc::closed : errc{}));
    REQUIRE(failure_of(made.win.fence()) == errc::collective_mismatch);
    made.win.close().get();
  }
  world.barrier().get();
  REQUIRE(std::ranges::count(made.storage, 1) == 0);
}

TEST_CASE("windows of overlapping groups work side by side, with fences in flight", "[windows]") {
  const group world = circle().world;
  const memory kind = GENERATE(memory::allocated, memory::own);
  const group half = world.split(world.rank() % 2, -world.rank()).get();
  made_window<int> inner(half, kind, 1);
  made_window<int> outer(world, kind, 1);
  std::vector<future<void>> pending;
  for (int turn = 0; turn < 3; ++turn) {
    pending.push_back(inner.win.accumulate(0, 0, 1, op::sum));
    pending.push_back(outer.win.accumulate(0, 0, 1, op::sum));
    pending.push_back(inner.win.fence());
    pending.push_back(outer.win.fence());
  }
  for (auto& each : pending) each.get();
  const auto doubled = [](int sum) { return 2 * sum; };
  REQUIRE(inner.win.load(0, 0).then(doubled).get() == 6 * half.size());
  REQUIRE(outer.win.load(0, 0).get() == 3 * world.size());
  auto closing = inner.win.close();
  outer.win.close().get();
  closing.get();
}

TEST_CASE("puts, gets, atomics and locks complete while the target never calls Parley",
          "[windows][background]") {
  const group world = circle().world;
  const std::size_t count = 20'000;
  made_window<word> made(world, GENERATE(memory::allocated, memory::own), 1 + count);
  const window<word>& win = made.win;
  if (world.rank() == 0) {
    const std::atomic_ref finished(win.local().front());
    while (finished.load() + 1 != static_cast<word>(world.size())) std::this_thread::yield();
  } else {
    const std::vector<word> out(count, static_cast<word>(world.rank()));
    std::vector<word> in(count);
    win.lock(0).get();
    win.put(0, 1, out).get();
    win.flush(0).get();
    win.get(0, 1, in).get();
    win.unlock(0).get();
    win.fetch_and_op(0, 0, 1, op::sum).get();
    REQUIRE(in == out);
  }
  made.win.close().get();
}

}  // namespace parley::test
