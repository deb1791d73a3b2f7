// Groups with lanes of their own, and futures that cross from one lane to another.
#include <atomic>
#include <optional>
#include <thread>

#include "group/group_state.hpp"
#include "job/job.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

struct two_lanes : circle {
  const group first = world.duplicate(own_lane).get();
  const group second = world.duplicate(own_lane).get();
};

std::size_t lanes_here() { return this_runtime().counters().lanes.size(); }

TEST_CASE_METHOD(two_lanes, "messages never match across lanes", "[lanes]") {
  auto large = first.send(next, pattern(1, 300'000));
  second.send(next, 2).get();
  world.send(next, 3).get();
  REQUIRE(world.receive<int>(any_rank, any_tag).get().data == 3);
  REQUIRE(second.receive<int>(any_rank, any_tag).get().data == 2);
  const auto got = first.receive<std::vector<std::byte>>(any_rank, any_tag).get();
  REQUIRE(got.source == previous);
  REQUIRE(is_pattern(1, got.data));
  large.get();
}

TEST_CASE_METHOD(two_lanes, "threads communicate at once, each on its lane", "[lanes]") {
  const auto rounds = static_cast<int>(scaled(300, 20));
  std::atomic<int> wrong = 0;
  const auto converse = [&](const group& own, int offset) {
    for (int round = 0; round < rounds; ++round) {
      auto sent = own.send(next, round + offset);
      wrong += own.receive<int>(previous).get().data != round + offset ? 1 : 0;
      wrong += own.allreduce(offset, op::sum).get() != offset * own.size() ? 1 : 0;
      sent.get();
    }
  };
  std::thread one(converse, first, 1000);
  std::thread other(converse, second, 2000);
  converse(world, 0);
  one.join();
  other.join();
  REQUIRE(wrong == 0);
}

TEST_CASE("making a lane blocks nobody, and keeps its place among the collectives", "[lanes]") {
  const auto [world, next, previous] = circle();
  if (world.rank() != 0) world.receive<int>(0).get();
  auto first = world.duplicate(own_lane);
  auto sum = world.allreduce(1, op::sum);
  auto second = world.duplicate(own_lane);
  for (int rank = 1; world.rank() == 0 && rank < world.size(); ++rank) world.send(rank, 0).get();
  REQUIRE(second.get().allreduce(2, op::sum).get() == 2 * world.size());
  REQUIRE(first.get().allreduce(3, op::sum).get() == 3 * world.size());
  REQUIRE(sum.get() == world.size());
}

TEST_CASE("a lane serves again once all ranks have dropped its groups, and not before", "[lanes]") {
  const auto [world, next, previous] = circle();
  const auto use_a_lane = [all = world, to = next](int round) {
    group own = all.duplicate(own_lane).get();
    own.send(to, round).get();
    own.send(to, -1).get();  // is never received, and must not reach the next group
    REQUIRE(own.receive<int>(any_rank).get().data == round);
    return own;
  };
  use_a_lane(0);
  const std::size_t before = lanes_here();
  for (int round = 1; round < static_cast<int>(scaled(80, 5)); ++round) use_a_lane(round);
  REQUIRE(lanes_here() == before);

  const auto lane_of = [](const group& own) { return detail::group_state::of(own).home.get(); };
  std::optional<group> kept = use_a_lane(0).duplicate().get();
  const auto* const in_use = lane_of(*kept);
  if (world.rank() != 0) kept.reset();
  REQUIRE(lane_of(use_a_lane(1)) != in_use);
}

TEST_CASE("a part of the ranks has a lane among themselves, with windows too", "[lanes]") {
  const auto [world, next, previous] = circle();
  const group half = world.split(world.rank() % 2, -world.rank()).get();
  const group own = half.duplicate(own_lane).get();
  REQUIRE(own.allgather(world.rank()).get() == half.allgather(world.rank()).get());
  std::vector<word> cell(1);
  auto counts = window<word>::over(own, cell);
  counts.fetch_and_op(0, 0, 1, op::sum).get();
  counts.close().get();
  REQUIRE(cell[0] == static_cast<word>(own.rank() == 0 ? own.size() : 0));
}

TEST_CASE_METHOD(two_lanes, "futures of several lanes are awaited together", "[lanes]") {
  auto all = when_all(first.receive<int>(previous), second.receive<int>(previous), after(1ms));
  first.send(next, 1).get();
  second.send(next, 2).get();
  const auto [one, two] = all.get();
  REQUIRE(one.data + two.data == 3);

  auto any = when_any(first.receive<int>(previous), second.receive<int>(previous), after(1h));
  first.send(next, 4).get();
  auto [index, futures] = any.get();
  REQUIRE(index == 0);
  REQUIRE(std::get<0>(futures).get().data == 4);
  world.barrier().get();
  second.send(next, 5).get();
  REQUIRE(std::get<1>(futures).then([](const message<int>& got) { return got.data; }).get() == 5);
}

TEST_CASE_METHOD(two_lanes, "cancelling, dropping and timing out reach every lane", "[lanes]") {
  int untouched = 0;
  const auto both = [&] {
    return when_all(first.receive(previous, untouched), second.receive(previous, untouched));
  };
  auto cancelled = both();
  REQUIRE(cancelled.cancel());
  REQUIRE(failure_of(cancelled) == errc::cancelled);
  REQUIRE(failure_of(both().within(1ms)) == errc::timed_out);
  static_cast<void>(both());
  world.barrier().get();
  for (const group& each : {first, second}) {
    each.send(next, 7).get();
    REQUIRE(each.receive<int>(previous).get().data == 7);
  }
  REQUIRE(untouched == 0);
}

TEST_CASE_METHOD(two_lanes, "a continuation goes on with a future of another lane", "[lanes]") {
  const auto chain = [&] {
    return first.barrier().then([&] { return second.receive<int>(previous); });
  };
  auto good = chain();
  REQUIRE_FALSE(good.wait_for(5ms));
  world.barrier().get();
  second.send(next, 8).get();
  REQUIRE(good.get().data == 8);

  auto bad = chain();
  second.send(next, 'x').get();
  REQUIRE(failure_of(bad) == errc::size_mismatch);
}

task<int> hop_between(group first, group second, placement where) {
  co_await where;
  const int sum = co_await first.allreduce(1, op::sum);
  co_await after(100us);
  co_return sum + co_await second.allreduce(1, op::sum);
}

TEST_CASE_METHOD(two_lanes, "coroutines and tasks follow futures from lane to lane", "[lanes]") {
  const task_pool pool(second, {.threads = 2});
  for (const placement where : {on(application), on(background), on(pool)}) {
    REQUIRE(hop_between(first, second, where).get() == 2 * world.size());
  }
  auto sum = pool.run([](int left, int right) { return left + right; }, first.allreduce(1, op::sum),
                      world.allreduce(2, op::sum));
  REQUIRE(sum.get() == 3 * world.size());
  second.quiesce().get();
}

TEST_CASE_METHOD(two_lanes, "a thread that sleeps on one lane serves the functions of another",
                 "[lanes]") {
  const auto twice = first.function("twice", [](int number) { return 2 * number; });
  if (world.rank() == 0) {
    std::this_thread::sleep_for(20ms);
    for (int rank = 0; rank < world.size(); ++rank)
      REQUIRE(twice.call(rank, rank).get() == 2 * rank);
  }
  second.barrier().get();
}

TEST_CASE_METHOD(two_lanes, "so does one whose waits are all short", "[lanes]") {
  bool has_run = false;
  const auto mark = first.function("mark", [&] { has_run = true; });
  mark.post(next);
  while (!second.allreduce(has_run, op::logical_and).get()) after(1us).get();
  REQUIRE(failure_of(first.quiesce()) == errc{});
}

TEST_CASE_METHOD(two_lanes, "the application's functions run one at a time, whatever their lanes",
                 "[lanes]") {
  int runs = 0;  // not atomic
  const auto count_slowly = [&runs] {
    const int seen = runs;
    std::this_thread::yield();
    runs = seen + 1;
  };
  const auto post_many = [&](const group& own) {
    const auto count = own.function("count", count_slowly);
    for (int each = 0; each < 200; ++each) count.post(next);
    own.quiesce().get();
  };
  std::thread other(post_many, second);
  post_many(first);
  other.join();
  REQUIRE(runs == 400);
}

TEST_CASE("a rank has at most 64 lanes of groups, and says so", "[.most-lanes]") {
  const auto [world, next, previous] = circle();
  std::vector<group> all;
  while (all.size() < 64) all.push_back(world.duplicate(own_lane).get());
  REQUIRE_THROWS_WITH(world.duplicate(own_lane).get(), mentions("rank 0: it has 64 lanes"));
  REQUIRE(failure_of(world.duplicate(own_lane)) == errc::lane_failed);
  all.erase(all.begin());
  all.push_back(world.duplicate(own_lane).get());
  for (const group& each : all) REQUIRE(each.allreduce(1, op::sum).get() == world.size());
}

}  // namespace
}  // namespace parley::test
