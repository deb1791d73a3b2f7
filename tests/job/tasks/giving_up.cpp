// A time limit, `cancel` and a dropped loser of `when_any` give the result, or leave no trace.
#include <thread>

#include "job/job.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

struct giving_up : circle {
  /// Sends 1, 2, … round the circle once all ranks are here, and waits until the last has come.
  void deliver(int count, tag label = {}) const {
    world.barrier().get();
    for (int number = 1; number <= count; ++number) world.send(next, int{number}, label).get();
    world.send(next, 0, tag{99}).get();
    world.receive<int>(previous, tag{99}).get();
  }

  [[nodiscard]] future<message<int>> receive(tag label = {}) const {
    return world.receive<int>(previous, label);
  }

  [[nodiscard]] int take(tag label = {}) const { return receive(label).get().data; }
};

int data_of(const message<int>& got) { return got.data; }

task<int> sum_of_messages(const giving_up& ranks, int count) {
  int sum = 0;
  for (; count > 0; --count) sum += (co_await ranks.receive()).data;
  co_return sum;
}

task<int> sum_of_two_tags(const giving_up& ranks) {
  auto late = ranks.receive(tag{1});
  auto early = ranks.receive();
  const int first = (co_await late).data;
  co_return first + (co_await early).data;
}

TEST_CASE_METHOD(giving_up, "what has timed out takes no later message", "[tasks]") {
  const task_pool pool(world, {.threads = 1});
  REQUIRE(failure_of(world.receive(previous, std::vector<int>(1)).within(1ms)) == errc::timed_out);
  REQUIRE(failure_of(sum_of_messages(*this, 1).within(1ms)) == errc::timed_out);
  REQUIRE(failure_of(pool.run(data_of, receive()).within(1ms)) == errc::timed_out);
  REQUIRE(failure_of(pool.run([this] { return sum_of_messages(*this, 1); }).within(1ms)) ==
          errc::timed_out);
  REQUIRE(failure_of(after(0s).then([this] { return receive(); }).within(1ms)) == errc::timed_out);
  REQUIRE(failure_of(when_any(receive(), receive()).within(1ms)) == errc::timed_out);
  auto coroutine = sum_of_messages(*this, 1);
  REQUIRE(coroutine.cancel());
  REQUIRE(failure_of(coroutine) == errc::cancelled);
  deliver(1);
  REQUIRE(take() == 1);
}

TEST_CASE_METHOD(giving_up, "what has taken a message gives its result, however late", "[tasks]") {
  deliver(3);
  auto continued = receive().then(data_of).within(0s);
  std::this_thread::sleep_for(2ms);
  REQUIRE(continued.get() == 1);
  auto half_done = sum_of_messages(*this, 3).within(0s);
  REQUIRE_FALSE(half_done.wait_for(3ms));
  REQUIRE_FALSE(half_done.cancel());
  deliver(1);
  REQUIRE(half_done.get() == 2 + 3 + 1);
}

TEST_CASE_METHOD(giving_up, "giving up on several puts back the messages that some had",
                 "[tasks]") {
  const task_pool pool(world, {.threads = 1});
  deliver(3);
  REQUIRE(failure_of(when_all(receive(), receive(), receive(tag{1})).within(1ms)) ==
          errc::timed_out);
  REQUIRE(failure_of(sum_of_two_tags(*this).within(1ms)) == errc::timed_out);
  auto both = when_all(receive(), receive(tag{1}));
  REQUIRE(both.cancel());
  auto waiting = pool.run([](const auto&...) {}, receive(), receive(tag{1}));
  REQUIRE(waiting.cancel());
  for (const int number : {1, 2, 3}) REQUIRE(take() == number);
}

TEST_CASE("a dropped loser leaves its message in its place, in any group", "[tasks]") {
  giving_up ranks;
  if (GENERATE(false, true)) {
    ranks.world = ranks.world.split(0, -ranks.world.rank()).get();
    ranks.next = (ranks.world.rank() + 1) % ranks.world.size();
    ranks.previous = (ranks.world.rank() + ranks.world.size() - 1) % ranks.world.size();
  }
  int lent = 0;
  const auto large = pattern(3, 300'000);
  auto sent = ranks.world.send(ranks.next, large, tag{5});
  {
    const auto first =
        when_any(after(0s), ranks.receive(tag{2}), ranks.world.receive(ranks.previous, lent),
                 ranks.world.receive(ranks.previous, std::vector<int>(1)),
                 ranks.world.receive<std::vector<std::byte>>(ranks.previous, tag{6}))
            .get();
    REQUIRE(first.index == 0);
    ranks.deliver(3);
    ranks.deliver(1, tag{2});
    static_cast<void>(ranks.world.send(ranks.next, pattern(4, 300'000), tag{6}));
    ranks.deliver(0);
  }
  const auto take_any = [&] {
    return ranks.world.receive<std::vector<std::byte>>(ranks.previous, any_tag).get();
  };
  REQUIRE(take_any().data == large);
  for (const int number : {1, 2, 3}) REQUIRE(ranks.take(any_tag) == number);
  REQUIRE(take_any().tag == tag{2});
  REQUIRE(is_pattern(4, take_any().data));
  sent.get();
}

TEST_CASE_METHOD(giving_up, "a loser that waits for user code is undone too", "[tasks]") {
  {
    auto first = when_any(after(0s), receive().then(data_of), sum_of_messages(*this, 1)).get();
    world.barrier().get();
    const hold_functions held;
    deliver(2);
    first = {};
  }
  REQUIRE(take() == 1);
  REQUIRE(take() == 2);
}

TEST_CASE_METHOD(giving_up, "a lock that was given up is not held, and a notification stays",
                 "[tasks][windows]") {
  auto cells = window<int>::allocate(world, 1);
  cells.lock(world.rank()).get();
  world.barrier().get();
  REQUIRE(failure_of(cells.lock(next).within(1ms)) == errc::timed_out);
  auto cancelled = cells.lock_shared(next);
  REQUIRE(cancelled.cancel());
  {
    const auto first =
        when_any(after(0s), cells.lock(next), cells.receive_notification(previous)).get();
    REQUIRE(first.index == 0);
    world.barrier().get();
    cells.unlock(world.rank()).get();
    cells.put_and_notify(next, 0, 7).get();
    after(5ms).get();
  }
  REQUIRE(failure_of(cells.unlock(next)) == errc::invalid_argument);
  cells.lock(previous).get();
  REQUIRE(cells.receive_notification(previous).get().source == previous);
  cells.close().get();
}

TEST_CASE_METHOD(giving_up, "a call times out only if it never runs", "[tasks]") {
  int runs = 0;
  promise<int> gate;
  const auto slow = world.function("slow", [&] { return gate.get_future(); });
  function<void(std::span<const int>)> late;
  if (world.rank() != 0) late = world.function("late", [&](std::span<const int>) { ++runs; });
  if (world.rank() == 1) {
    REQUIRE(failure_of(late.call(0, {1}).within(1ms)) == errc::timed_out);
    const std::vector<int> large(20'000);
    REQUIRE(failure_of(late.call(0, std::span(large)).within(1ms)) == errc::timed_out);
  }
  world.barrier().get();
  if (world.rank() == 0) late = world.function("late", [&](std::span<const int>) { ++runs; });

  auto started = slow.call(next);
  const auto behind = world.function("behind", [] {});
  behind.call(next).get();
  auto limited = started.within(0s);
  REQUIRE_FALSE(limited.wait_for(3ms));
  world.barrier().get();
  gate.set_value(4);
  REQUIRE(limited.get() == 4);
  world.quiesce().get();
  REQUIRE(runs == 0);
}

template <class Future>
task<int> await_after_a_pause(std::function<Future()> start) {
  Future early = start();
  co_await after(200ms);
  co_return co_await std::move(early);
}

TEST_CASE_METHOD(giving_up, "a coroutine is given up with the work that it has started",
                 "[tasks]") {
  const std::function<future<int>()> start =
      GENERATE(false, true)
          ? std::function<future<int>()>([this] { return receive().then(data_of); })
          : [this] { return sum_of_messages(*this, 1); };
  auto has_taken = await_after_a_pause(start);
  deliver(1);
  this_runtime().progress();
  REQUIRE_FALSE(has_taken.cancel());
  REQUIRE(has_taken.within(0s).get() == 1);

  world.barrier().get();
  future<int> about_to_take;
  {
    const hold_functions held;
    about_to_take = await_after_a_pause(start);
    deliver(2);
  }
  const int first = about_to_take.cancel() ? take() : about_to_take.get();
  REQUIRE(first == 1);
  REQUIRE(take() == 2);
}

TEST_CASE_METHOD(giving_up, "a coroutine is given up with the pool's tasks that it has started",
                 "[tasks]") {
  const task_pool pool(world, {.threads = 1});
  const std::function<future<int>()> start = [&] { return pool.run(data_of, receive()); };
  REQUIRE(await_after_a_pause(start).cancel());
  deliver(2);
  REQUIRE(take() == 1);
  REQUIRE(take() == 2);
}

TEST_CASE_METHOD(giving_up, "what a cancelled coroutine has not awaited is back in order",
                 "[tasks]") {
  auto waiting = sum_of_two_tags(*this);
  deliver(2);
  REQUIRE(waiting.cancel());
  REQUIRE(take() == 1);
  REQUIRE(take() == 2);
}

task<int> receive_with_retries(const giving_up& ranks) {
  for (;;) {
    try {
      co_return (co_await ranks.receive().within(20us)).data;
    } catch (const error& failed) {
      if (failed.code() != errc::timed_out) throw;
    }
  }
}

TEST_CASE_METHOD(giving_up, "a loop that retries after a time-out ends when it is cancelled",
                 "[tasks]") {
  for (int pause = 0; pause < 200; ++pause) {
    auto [index, futures] = when_any(receive_with_retries(*this), after(pause * 1us)).get();
    REQUIRE(std::get<0>(futures).cancel());
    REQUIRE(failure_of(std::get<0>(futures)) == errc::cancelled);
  }
}

TEST_CASE_METHOD(giving_up, "code that has taken a message wins over a timer", "[tasks]") {
  auto timer = after(0s);
  auto taker = sum_of_messages(*this, 1);
  deliver(1);
  REQUIRE((timer.wait_for(1min) && taker.wait_for(1min)));
  const auto first = when_any(std::move(timer), std::move(taker)).get();
  REQUIRE(first.index == 1);
}

}  // namespace
}  // namespace parley::test
