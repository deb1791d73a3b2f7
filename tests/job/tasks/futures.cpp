// Promises, timers, shared futures, `when_all`, `when_any` and coroutines.
#include <asio/bind_executor.hpp>
#include <asio/io_context.hpp>
#include <parley/asio.hpp>
#include <stdexcept>
#include <thread>

#include "job/job.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

task<int> pass_round(circle ranks, int value) {
  co_await ranks.world.send(ranks.next, int{value});
  co_return (co_await ranks.world.receive<int>(ranks.previous)).data;
}

task<int> twice_round(circle ranks) {
  co_return co_await pass_round(ranks, co_await pass_round(ranks, 7));
}

task<> throw_after(future<void> gate) {
  co_await gate;
  throw std::range_error("mine");
}

task<std::vector<std::thread::id>> tour() {
  std::vector<std::thread::id> visited{std::this_thread::get_id()};
  co_await on(background);
  visited.push_back(std::this_thread::get_id());
  co_await after(1ms);
  visited.push_back(std::this_thread::get_id());
  co_await on(application);
  visited.push_back(std::this_thread::get_id());
  co_return visited;
}

task<int> add_one(shared_future<int> number) { co_return co_await number + 1; }

task<> set_later(future<void> gate, std::atomic<bool>& flag) {
  co_await gate;
  flag = true;
}

TEST_CASE("a promise gives its future a value, an exception, or the news that it was broken",
          "[tasks]") {
  promise<std::unique_ptr<int>> boxed;
  auto box = boxed.get_future();
  REQUIRE_THROWS_AS(boxed.get_future(), error);
  REQUIRE_FALSE(box.ready());
  std::jthread other([&] { boxed.set_value(std::make_unique<int>(5)); });
  REQUIRE(*box.get() == 5);
  other.join();
  REQUIRE_THROWS_AS(boxed.set_value(nullptr), error);

  promise<void> failing;
  failing.set_exception(std::make_exception_ptr(std::range_error("mine")));
  REQUIRE_THROWS_AS(failing.get_future().get(), std::range_error);
  auto orphan = promise<int>{}.get_future();
  REQUIRE(failure_of(orphan) == errc::broken_promise);
}

TEST_CASE("timers end in order and not early, and can be cancelled", "[tasks]") {
  const auto start = std::chrono::steady_clock::now();
  auto never = after(std::chrono::duration<double>::max());
  auto late = after(6ms);
  auto soon = after(-1s);
  late.get();
  REQUIRE(std::chrono::steady_clock::now() - start >= 6ms);
  REQUIRE(soon.ready());
  REQUIRE(never.cancel());
  REQUIRE(failure_of(never) == errc::cancelled);
}

TEST_CASE("a time limit cancels a receive, leaves other work running, and passes on a result",
          "[tasks]") {
  const auto [world, next, previous] = circle();
  int untouched = 0;
  REQUIRE(failure_of(world.receive(previous, untouched).within(2ms)) == errc::timed_out);
  const auto chained = [](const message<int>& got) { return got.data; };
  REQUIRE(failure_of(world.receive<int>(previous).then(chained).within(1ms)) == errc::timed_out);
  promise<int> slow;
  REQUIRE(failure_of(slow.get_future().within(0s)) == errc::timed_out);
  slow.set_value(1);

  auto patient = world.receive<int>(previous).within(1h);
  world.barrier().get();
  world.send(next, 5).get();
  REQUIRE(patient.get().data == 5);
  REQUIRE(untouched == 0);
}

TEST_CASE("a time limit does not free a buffer that a send still borrows", "[tasks]") {
  const auto [world, next, previous] = circle();
  const auto out = pattern(1, 300'000);
  auto sent = world.send(next, out).within(1ms);
  REQUIRE_FALSE(sent.wait_for(5ms));
  world.barrier().get();
  REQUIRE(is_pattern(1, world.receive<std::vector<std::byte>>(previous).get().data));
  REQUIRE(failure_of(sent) == errc{});
}

TEST_CASE("a shared future gives all its consumers the one result or failure", "[tasks]") {
  promise<int> source;
  const shared_future<int> number = source.get_future().share();
  auto doubled = number.then([](int value) { return 2 * value; });
  auto awaited = add_one(number);
  static_cast<void>(number.then([](int /*unused*/) { FAIL("it was withdrawn"); }));
  REQUIRE_FALSE(number.wait_for(1ms));
  int seen_elsewhere = 0;
  std::jthread other([&] { seen_elsewhere = number.get(); });
  source.set_value(20);
  REQUIRE(doubled.get() + awaited.get() + number.get() == 81);
  other.join();
  REQUIRE(seen_elsewhere == 20);

  const auto broken = promise<void>{}.get_future().share();
  REQUIRE(failure_of(broken) == errc::broken_promise);
  REQUIRE(failure_of(broken.then([] {})) == errc::broken_promise);
  REQUIRE(failure_of(shared_future<int>{}) == errc::no_state);
}

TEST_CASE("when_all gives all results, and waits for all even if one fails", "[tasks]") {
  const auto [world, next, previous] = circle();
  const auto [got, sum] = when_all(world.receive<int>(previous), world.send(next, 3),
                                   world.allreduce(1, op::sum).share())
                              .get();
  REQUIRE(got.data == 3);
  REQUIRE(sum == world.size());
  REQUIRE(when_all(std::vector<future<int>>{}).get().empty());

  std::vector<promise<int>> sources(3);
  std::vector<future<int>> numbers;
  numbers.reserve(sources.size());
  for (auto& each : sources) numbers.push_back(each.get_future());
  auto all = when_all(std::move(numbers));
  for (const int index : {2, 0, 1}) sources[index].set_value(index);
  REQUIRE(all.get() == std::vector{0, 1, 2});

  promise<void> slow;
  std::vector<future<void>> mixed;
  mixed.push_back(world.send(-5, 1));
  mixed.push_back(slow.get_future());
  auto failing = when_all(std::move(mixed));
  REQUIRE_FALSE(failing.ready());
  slow.set_value();
  REQUIRE(failure_of(failing) == errc::invalid_rank);
  REQUIRE_THROWS_AS(when_all(future<int>{}), error);
}

TEST_CASE("when_any hands back all futures, and those that lost go on", "[tasks]") {
  const auto [world, next, previous] = circle();
  auto first = when_any(world.receive<int>(previous), after(1ms)).get();
  REQUIRE(first.index == 1);
  world.barrier().get();
  world.send(next, 9).get();
  REQUIRE(std::get<0>(first.futures).get().data == 9);

  std::vector<future<void>> timers;
  timers.push_back(after(1h));
  timers.push_back(after(2h));
  auto any = when_any(std::move(timers));
  REQUIRE(any.cancel());
  for (auto& each : any.get().futures) REQUIRE(failure_of(each) == errc::cancelled);
  REQUIRE(failure_of(when_any(std::vector<future<int>>{})) == errc::invalid_argument);
  static_cast<void>(when_all(after(1h), world.receive<int>(previous)));
}

TEST_CASE("coroutines await futures and each other, and their exceptions reach the future",
          "[tasks]") {
  const circle ranks;
  REQUIRE(twice_round(ranks).get() == 7);
  REQUIRE(ranks.world.barrier().then([&] { return pass_round(ranks, 8); }).get() == 8);
  REQUIRE_THROWS_AS(throw_after(ranks.world.barrier()).get(), std::range_error);
  REQUIRE(failure_of(throw_after({})) == errc::no_state);
}

TEST_CASE("a coroutine stays where it was placed, and goes on without its task", "[tasks]") {
  const std::vector<std::thread::id> visited = tour().get();
  REQUIRE(visited[0] == std::this_thread::get_id());
  REQUIRE(visited[1] != visited[0]);
  REQUIRE(visited[2] == visited[1]);
  REQUIRE(visited[3] == visited[0]);

  std::atomic<bool> flag{false};
  static_cast<void>(set_later(after(1ms), flag));
  while (!flag) this_runtime().progress();
}

TEST_CASE("a continuation in the background runs while the application does not ask",
          "[tasks][background]") {
  std::atomic<bool> has_run{false};
  auto done = after(1ms).then(on(background), [&] { has_run = true; });
  while (!has_run) std::this_thread::sleep_for(1ms);
  REQUIRE(failure_of(done) == errc{});
}

TEST_CASE("an Asio handler gets a future's value or failure on its own executor",
          "[tasks][background]") {
  const auto [world, next, previous] = circle();
  asio::io_context context;
  int value = 0;
  bool has_failed = false;
  const auto take = [&](const std::exception_ptr& failure, const message<int>& got) {
    if (!failure && context.get_executor().running_in_this_thread()) value = got.data;
  };
  async_get(world.receive<int>(previous), asio::bind_executor(context, take));
  async_get(world.send(-5, 1), asio::bind_executor(context, [&](const std::exception_ptr& failure) {
              has_failed = failure != nullptr;
            }));
  REQUIRE_FALSE(has_failed);
  auto sent = world.send(next, 8);
  context.run();
  REQUIRE(value == 8);
  REQUIRE(has_failed);
}

}  // namespace
}  // namespace parley::test
