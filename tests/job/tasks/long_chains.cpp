// Chains of futures that are far longer than a stack could recurse.
#include <pthread.h>

#include "job/job.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

const int chain_length = static_cast<int>(scaled(100'000, 5000));

/// Counts its copies, and so the functions that are kept.
using witness = std::shared_ptr<long>;

future<long> count_down(const group& alone, placement where, int steps, const witness& most) {
  return alone.barrier().then(where, [&alone, where, steps, most] {
    *most = std::max(*most, most.use_count());
    return steps > 0 ? count_down(alone, where, steps - 1, most) : alone.allreduce(7L, op::sum);
  });
}

future<void> limited_loop(int steps) {
  if (steps == 0) return after(0s);
  promise<void> now;
  now.set_value();
  return now.get_future().then([steps] { return limited_loop(steps - 1); }).within(1h);
}

task<> descend(int depth, future<void> bottom) {
  co_await on(application);
  if (depth == 0) co_return co_await bottom;
  co_await descend(depth - 1, std::move(bottom));
}

/// Each link is a `then`, or else any of the kinds that wait for another.
future<void> chain_on(future<void> first, bool is_mixed) {
  for (int link = 0; link < chain_length; ++link) {
    if (is_mixed && link % 3 == 0) first = first.within(1h);
    if (is_mixed && link % 3 == 1) {
      first = when_all(std::move(first)).then([](std::tuple<>) {});
    } else {
      first = first.then([] {});
    }
  }
  return first;
}

// With little stack, so that a recursion shows at lengths that are quick.
template <class Body>
void on_a_small_stack(Body body) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, std::size_t{512} << 10U);
  const auto start = [](void* given) -> void* {
    (*static_cast<Body*>(given))();
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &small, start, &body) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&small);
}

TEST_CASE("a loop of continuations keeps only its latest steps", "[.chains]") {
  const group alone = everyone().split(everyone().rank()).get();
  const task_pool pool(alone, {.threads = 2});
  for (const placement where : {on(application), on(background), on(pool)}) {
    const witness most = std::make_shared<long>();
    REQUIRE(count_down(alone, where, chain_length, most).get() == 7);
    REQUIRE(*most < 1000);
  }
}

TEST_CASE("a long chain completes, fails, is cancelled and is dropped in constant stack",
          "[.chains]") {
  const bool is_mixed = GENERATE(false, true);
  std::vector<errc> outcomes;
  on_a_small_stack([&] {
    promise<void> start;
    auto completed = chain_on(start.get_future(), is_mixed);
    start.set_value();
    outcomes.push_back(failure_of(completed));
    auto cancelled = chain_on(after(1h), is_mixed);
    if (cancelled.cancel()) outcomes.push_back(failure_of(cancelled));
    outcomes.push_back(failure_of(chain_on(after(1h), is_mixed).within(0s)));
    static_cast<void>(chain_on(after(1h), is_mixed));
  });
  REQUIRE(outcomes == std::vector{errc{}, errc::cancelled, errc::timed_out});
}

TEST_CASE("so do time limits and coroutines within each other", "[.chains]") {
  std::vector<errc> outcomes;
  on_a_small_stack([&] {
    outcomes.push_back(failure_of(limited_loop(chain_length)));
    outcomes.push_back(failure_of(descend(chain_length, after(1h)).within(0s)));
  });
  REQUIRE(outcomes == std::vector{errc{}, errc::timed_out});
}

TEST_CASE("a function that owns a buffer outlives the send that borrows it", "[tasks]") {
  const auto [world, next, previous] = circle();
  auto received = world.receive<std::vector<std::byte>>(previous);
  const auto wipe = [](std::vector<std::byte>* data) {
    std::ranges::fill(*data, std::byte{0});
    delete data;
  };
  std::shared_ptr<std::vector<std::byte>> data(new auto(pattern(1, 1'000'000)), wipe);
  auto sent = world.send(next, *data);
  static_cast<void>(sent.then([kept = std::move(data)] {}));
  REQUIRE(is_pattern(1, received.get().data));
}

}  // namespace
}  // namespace parley::test
