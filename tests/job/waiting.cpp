// Futures: continuations, where they run, and what dropping one does.
#include <stdexcept>
#include <thread>

#include "job/job.hpp"

namespace parley::test {

using namespace std::chrono_literals;

TEST_CASE("a future times out, and is empty once it is consumed") {
  const auto [world, next, previous] = circle();
  auto received = world.receive<int>(previous);
  REQUIRE_FALSE(received.wait_for(0s));
  REQUIRE_FALSE(received.wait_for(5ms));
  world.barrier().get();
  world.send(next, 1).get();
  REQUIRE(received.wait_for(std::chrono::duration<double>::max()));
  REQUIRE(received.ready());
  REQUIRE(received.get().data == 1);
  REQUIRE_FALSE(received.valid());
  REQUIRE(failure_of(received) == errc::no_state);
}

TEST_CASE("continuations chain, and a future that one returns is awaited") {
  const circle ranks;
  auto result = ranks.world.receive<int>(ranks.previous, tag{1})
                    .then([&](const message<int>& first) {
                      return ranks.world.send(ranks.next, first.data + 1, tag{2});
                    })
                    .then([&] { return ranks.world.receive<int>(ranks.previous, tag{2}); })
                    .then([](const message<int>& second) { return second.data * 2; });
  ranks.world.send(ranks.next, 20, tag{1}).get();
  REQUIRE(result.get() == 42);
}

TEST_CASE(
    "a failure skips a continuation that takes the value, and reaches one that takes the future") {
  const auto [world, next, previous] = circle();
  bool ran = false;
  auto skipped = world.send(-5, 1).then([&] { ran = true; });
  auto handled = skipped.then([](future<void> outcome) { return failure_of(outcome); });
  REQUIRE(handled.get() == errc::invalid_rank);
  REQUIRE_FALSE(ran);
  REQUIRE_THROWS_AS(world.barrier().then([] { throw std::range_error("mine"); }).get(),
                    std::range_error);
}

TEST_CASE("a continuation runs only when the application asks, on its thread") {
  const auto [world, next, previous] = circle();
  std::thread::id runner;
  auto result = world.receive<int>(previous, tag{1}).then([&](const message<int>& /*unused*/) {
    runner = std::this_thread::get_id();
  });
  auto behind = world.receive<int>(previous, tag{2});
  auto first = world.send(next, 1, tag{1});
  auto second = world.send(next, 2, tag{2});
  while (!behind.ready()) std::this_thread::sleep_for(1ms);
  std::this_thread::sleep_for(5ms);
  REQUIRE(runner == std::thread::id{});
  while (runner == std::thread::id{}) this_runtime().progress();
  REQUIRE(result.ready());
  REQUIRE(runner == std::this_thread::get_id());
}

TEST_CASE("waiting inside a continuation fails rather than hangs") {
  const circle ranks;
  auto result = ranks.world.barrier().then([&] { ranks.world.receive<int>(any_rank).get(); });
  REQUIRE(failure_of(result) == errc::would_block);
}

TEST_CASE("cancelling a continuation cancels the receive before it") {
  const auto [world, next, previous] = circle();
  auto result = world.receive<int>(previous).then([](const message<int>& got) { return got.data; });
  REQUIRE(result.cancel());
  REQUIRE(failure_of(result) == errc::cancelled);
}

TEST_CASE("dropping a future withdraws an unmatched borrowed receive, and its continuation") {
  const auto [world, next, previous] = circle();
  int untouched = 0;
  static_cast<void>(world.receive(previous, untouched));
  static_cast<void>(world.receive(previous, untouched).then([&](envelope) { untouched = 1; }));
  world.barrier().get();
  world.send(next, 5).get();
  REQUIRE(world.receive<int>(previous).get().data == 5);
  REQUIRE(untouched == 0);
}

TEST_CASE("dropping the future of a borrowed send waits until the buffer is free") {
  const auto [world, next, previous] = circle();
  auto received = world.receive<std::vector<std::byte>>(previous);
  auto out = pattern(1, 300'000);
  static_cast<void>(world.send(next, out));
  out.assign(out.size(), std::byte{0});
  REQUIRE(is_pattern(1, received.get().data));
}

TEST_CASE("an operation that owns its buffer goes on without its future") {
  const auto [world, next, previous] = circle();
  static_cast<void>(world.receive(previous, std::vector<std::byte>(300'000)));
  static_cast<void>(world.send(next, pattern(1, 300'000)));
  static_cast<void>(world.send(next, pattern(2, 200'000)));
  const auto second = world.receive<std::vector<std::byte>>(previous).get().data;
  REQUIRE(second.size() == 200'000);
  REQUIRE(is_pattern(2, second));
}

}  // namespace parley::test
