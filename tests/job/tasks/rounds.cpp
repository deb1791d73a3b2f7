// When a function runs: in which registration, beside which other work, and inside which call.
#include <optional>
#include <thread>

#include "job/job.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

/// Returns the sum of what its own function got. One rank lingers before that is destroyed.
int post_one_round(const circle& ranks, placement where, int round) {
  std::atomic<int> sum{0};
  const auto add = ranks.world.function(
      "add", [&](int number) { sum += number; }, where);
  add.post(ranks.next, round);
  ranks.world.quiesce().get();
  if (round % ranks.world.size() == ranks.world.rank()) {
    round % 2 == 0 ? std::this_thread::sleep_for(3ms) : after(3ms).get();
  }
  return sum;
}

TEST_CASE("a function that is registered again gets the posts of its own round", "[tasks]") {
  const circle ranks;
  const task_pool pool(ranks.world, {.threads = 2});
  for (const placement where : {on(application), on(background), on(pool)}) {
    for (int round = 1; round <= 6; ++round) REQUIRE(post_one_round(ranks, where, round) == round);
  }
}

long count_nodes(const group& world, int depth) {
  std::atomic<long> visited{0};
  const task_pool pool(world, {.threads = 2});
  const function<void(int)> visit = world.function(
      "visit",
      [&](int left) {
        ++visited;
        for (int half = 0; half < 2 && left > 0; ++half) pool.spawn(any_rank, visit, left - 1);
      },
      on(pool));
  if (world.rank() == depth % world.size()) pool.spawn(any_rank, visit, depth);
  world.quiesce().get();
  return world.allreduce(visited.load(), op::sum).get();
}

TEST_CASE("a search on a pool can be called as a routine", "[tasks]") {
  const circle ranks;
  for (std::size_t round = 0; round < scaled(30, 6); ++round) {
    const int depth = 4 + static_cast<int>(round % 5);
    REQUIRE(count_nodes(ranks.world, depth) == (2L << depth) - 1);
  }
}

TEST_CASE("a task goes back if its taker has no pool any more", "[tasks]") {
  const circle ranks;
  for (std::size_t round = 0; round < scaled(10, 2); ++round) {
    std::atomic<int> runs{0};
    for (const bool is_alone : {false, true}) {
      std::optional<task_pool> pool;
      function<void()> work;
      if (!is_alone || ranks.world.rank() == 0) {
        work = ranks.world.function(
            "work", [&] { ++runs; }, on(pool.emplace(ranks.world, pool_options{.threads = 1})));
      }
      for (int count = 0; count < 50 && ranks.world.rank() == 0; ++count)
        pool->spawn(any_rank, work);
      ranks.world.quiesce().get();
      if (ranks.world.rank() != 0) std::this_thread::sleep_for(1ms);
    }
    REQUIRE(ranks.world.allreduce(runs.load(), op::sum).get() == 100);
  }
}

TEST_CASE("a function that stays serves callers who register theirs anew", "[tasks]") {
  const circle ranks;
  const auto make = [&] { return ranks.world.function("stays", [] { return 1; }); };
  const auto server = ranks.world.rank() == 0 ? make() : function<int()>{};
  for (int round = 0; round < 3; ++round) {
    if (ranks.world.rank() != 0) REQUIRE(make().call(0).get() == 1);
    round == 1 ? ranks.world.quiesce().get() : ranks.world.barrier().get();
  }
}

TEST_CASE("it does so too while it waits for their message", "[.slow-rounds]") {
  const circle ranks;
  const auto make = [&] { return ranks.world.function("stays", [] { return 1; }); };
  if (ranks.world.rank() == 0) {
    const auto server = make();
    REQUIRE(ranks.world.receive<int>(1).get().data == 3);
  } else if (ranks.world.rank() == 1) {
    int sum = 0;
    for (int round = 0; round < 3; ++round) sum += make().call(0).get();
    ranks.world.send(0, sum).get();
  }
}

TEST_CASE("what a destroyed function had not run goes to the next, in order", "[tasks]") {
  const circle ranks;
  std::vector<int> got;
  const auto note = [&](int number) { got.push_back(number); };
  {
    const auto first = ranks.world.function("note", note);
    const hold_functions held;  // a rank that leaves the barrier first calls at once
    ranks.world.barrier().get();
    for (const int number : {1, 2}) static_cast<void>(first.call(ranks.next, number));
    ranks.world.barrier().get();
    after(1ms).get();
  }
  REQUIRE(got.empty());
  const auto second = ranks.world.function("note", note, on(background));
  second.post(ranks.next, 3);
  ranks.world.quiesce().get();
  REQUIRE(got == std::vector{1, 2, 3});
}

TEST_CASE("a function in the background does not run before it is in place", "[tasks]") {
  const circle ranks;
  std::atomic<int> runs{0};
  function<void(int)> ping;
  function<void(int)> pong;
  if (ranks.world.rank() != 0) after(2ms).get();
  const auto pass_to = [&](const function<void(int)>& other) {
    return [&](int left) {
      ++runs;
      if (left > 0) other.post(ranks.next, left - 1);
    };
  };
  ping = ranks.world.function("ping", pass_to(pong), on(background));
  pong = ranks.world.function("pong", pass_to(ping), on(background));
  ping.post(ranks.next, 3);
  ranks.world.quiesce().get();
  REQUIRE(runs == 4);
}

TEST_CASE("a post that waits for its name holds up no other thread", "[tasks]") {
  const circle ranks;
  std::size_t got = 0;
  const auto take = [&](const std::string& text) { got += text.size(); };
  const auto measure =
      ranks.world.function("measure", [](std::string_view text) { return text.size(); });
  function<void(const std::string&)> late;
  if (ranks.world.rank() == ranks.world.size() - 1) {
    late = ranks.world.function("late", take);
    std::jthread([&] { late.post(0, std::string(30'000, 'a')); }).join();
    REQUIRE(measure.call(0, std::string(40'000, 'b')).get() == 40'000);
  }
  ranks.world.barrier().get();
  if (!late.valid()) late = ranks.world.function("late", take);
  ranks.world.quiesce().get();
  REQUIRE(got == (ranks.world.rank() == 0 ? 30'000 : 0));
}

TEST_CASE("no function runs inside hold_functions, however much is posted", "[tasks]") {
  const circle ranks;
  const std::size_t count = scaled(160'000, 80'000);
  std::size_t runs = 0;
  const auto add = ranks.world.function("add", [&](word /*unused*/) { ++runs; });
  {
    const hold_functions held;
    for (word each = 0; each < count; ++each) add.post(ranks.next, each);
    ranks.world.barrier().get();
    REQUIRE_FALSE(after(1h).then([] {}).ready());
    REQUIRE_THROWS_WITH(add.call(ranks.next, 0).get(), mentions("hold_functions"));
    REQUIRE(runs == 0);
  }
  ranks.world.quiesce().get();
  REQUIRE(runs == count + 1);
}

TEST_CASE("with check=true every post runs the functions that are due", "[.checked]") {
  const circle ranks;
  int runs = 0;
  const auto add = ranks.world.function("add", [&] { ++runs; });
  // One batch would hold them all.
  for (int count = 0; count < 10; ++count) {
    add.post(ranks.world.rank());
    std::this_thread::sleep_for(1ms);
  }
  REQUIRE(runs > 0);
  ranks.world.quiesce().get();
}

TEST_CASE("polling ready ends for a future that needs user code", "[tasks]") {
  const circle ranks;
  const auto poll = [](auto pending) {
    while (!pending.ready()) std::this_thread::yield();
    return failure_of(pending);
  };
  const auto echo = ranks.world.function("echo", [] {});
  REQUIRE(poll(after(0s).then([] {})) == errc{});
  REQUIRE(poll(when_all(after(0s).then([] {}).within(1h).share(), after(0s))) == errc{});
  REQUIRE(poll([]() -> task<> { co_await after(0s); }()) == errc{});
  REQUIRE(poll(echo.call(ranks.next)) == errc{});
  REQUIRE(poll(ranks.world.quiesce()) == errc{});
  REQUIRE(poll(ranks.world.allreduce(1, [](int left, int right) { return left + right; })) ==
          errc{});
}

TEST_CASE("a dropped send serves calls while it waits", "[tasks]") {
  const circle ranks;
  const auto echo = ranks.world.function("echo", [] {});
  const auto large = pattern(1, 300'000);
  if (ranks.world.rank() == 1) {
    echo.call(0).get();
    REQUIRE(ranks.world.receive<std::vector<std::byte>>(0).get().data == large);
  } else if (ranks.world.rank() == 0 && ranks.world.size() > 1) {
    static_cast<void>(ranks.world.send(1, large));
  }
  REQUIRE(failure_of(ranks.world.quiesce()) == errc{});
}

}  // namespace
}  // namespace parley::test
