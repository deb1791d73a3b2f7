// Ranks die, under `parley run --keep-going`. Each case kills the last of those that are left.
#include <unistd.h>

#include <csignal>
#include <numeric>
#include <optional>
#include <thread>

#include "job/job.hpp"
#include "parley/binding.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;
using experimental::shrink;

struct doomed_group {
  doomed_group() { ranks.barrier().get(); }
  doomed_group(const doomed_group&) = delete;
  doomed_group& operator=(const doomed_group&) = delete;
  ~doomed_group() {
    if (std::uncaught_exceptions() == 0) survivors() = shrink(survivors()).get();
  }

  static group& survivors() {
    static group left = everyone();
    return left;
  }

  /// The victim dies once all the others have come here.
  void kill_victim() const {
    if (!is_victim) return ranks.send(victim, 0, tag{99}).get();
    for (int rank = 0; rank < victim; ++rank) ranks.receive<int>(rank, tag{99}).get();
    std::raise(SIGKILL);
  }

  /// The ranks that are left are the first of the world, so their numbers are the same in both.
  template <class Future>
  void require_lost(Future&& pending) const {
    try {
      static_cast<void>(pending.get());
    } catch (const error& failed) {
      REQUIRE(failed.code() == errc::rank_lost);
      REQUIRE_THAT(failed.what(), mentions("rank " + std::to_string(victim) + " has died"));
      return;
    }
    FAIL("it succeeded");
  }

  // The world first, since its ranks need no translation. Later a group that no `shrink` has seen.
  const group ranks =
      survivors().size() == everyone().size() ? everyone() : survivors().duplicate().get();
  const int victim = ranks.size() - 1;
  const bool is_victim = ranks.rank() == victim;
  const int next = (ranks.rank() + 1) % victim;
  const int previous = (ranks.rank() + victim - 1) % victim;
};

TEST_CASE_METHOD(doomed_group, "messages fail only if they depend on a lost rank", "[.losses]") {
  const std::vector<std::byte> large = pattern(1, 300'000);
  if (is_victim) {
    for (int rank = 0; rank < victim; ++rank) {
      ranks.send(rank, 42, tag{1}).get();
      (void)ranks.send(rank, pattern(1, 300'000), tag{2});
    }
    kill_victim();
  }
  auto named = ranks.receive<int>(victim, tag{3});
  auto from_anyone = ranks.receive<int>(any_rank, tag{3});
  auto probed = ranks.probe(victim, tag{3});
  auto sent = ranks.send(victim, large, tag{4});
  auto from_survivor = ranks.receive<std::vector<std::byte>>(previous, tag{5});
  ranks.probe(victim, tag{2}).get();
  kill_victim();

  require_lost(named);
  require_lost(from_anyone);
  require_lost(probed);
  require_lost(sent);
  REQUIRE(experimental::lost_ranks(ranks) == std::vector{victim});
  REQUIRE(ranks.receive<int>(victim, tag{1}).get().data == 42);
  require_lost(ranks.receive<std::vector<std::byte>>(victim, tag{2}));
  require_lost(ranks.receive<int>(victim, tag{1}));
  require_lost(ranks.receive<int>(any_rank, tag{3}));
  require_lost(ranks.send(victim, 1));

  auto to_survivor = ranks.send(next, large, tag{5});
  REQUIRE(is_pattern(1, from_survivor.get().data));
  to_survivor.get();
  std::vector<int> living(static_cast<std::size_t>(victim));
  std::iota(living.begin(), living.end(), 0);
  ranks.subgroup(living).get().barrier().get();
}

TEST_CASE_METHOD(doomed_group, "collectives fail on all survivors, wherever each is", "[.losses]") {
  const group others = ranks.split(is_victim ? 1 : 0).get();
  std::vector<int> large(100'000, 1);
  if (is_victim) kill_victim();
  std::vector<future<void>> pending;
  pending.push_back(ranks.barrier());
  // Only some have begun this one, so their sends to the rest would wait for ever.
  if (ranks.rank() % 2 == 0) pending.push_back(ranks.allreduce(large, large, std::plus<>{}));
  kill_victim();

  for (auto& each : pending) require_lost(each);
  int value = 0;
  require_lost(ranks.broadcast(0, value));
  require_lost(ranks.allreduce(1, std::plus<>{}));
  require_lost(ranks.duplicate());
  REQUIRE(others.allreduce(1, std::plus<>{}).get() == victim);
}

TEST_CASE_METHOD(doomed_group, "calls and quiesce fail, and posts are dropped", "[.losses]") {
  const auto echo = ranks.function("echo", [](int number) { return number; });
  if (is_victim) kill_victim();
  const auto absent = ranks.function("absent", [](std::span<const int> /*numbers*/) {});
  const std::vector<int> large(100'000);
  auto small_call = absent.call(victim, std::span<const int>{});
  auto large_call = absent.call(victim, std::span{large});
  auto settled = ranks.quiesce();
  kill_victim();
  for (int post = 0; post < 2000; ++post) absent.post(victim, std::span{large}.first(100));

  require_lost(small_call);
  require_lost(large_call);
  require_lost(settled);
  require_lost(echo.call(victim, 1));
  require_lost(ranks.quiesce());
  REQUIRE(echo.call(next, 7).get() == 7);

  std::optional unwound = ranks.function("unwound", [] {});
  if (ranks.rank() == 1) {
    unwound.reset();
    ranks.send(0, 0).get();
  } else if (ranks.rank() == 0) {
    ranks.receive<int>(1).get();
    require_lost(unwound->call(1));
    for (int rank = 1; rank < victim; ++rank) ranks.send(rank, 0).get();
  }
  // The first to shrink would end the receives of all.
  if (ranks.rank() != 0) failure_of(ranks.receive<int>(0));
  shrink(ranks).get();
}

TEST_CASE_METHOD(doomed_group, "a window fails what waits for a lost rank, or for its locks",
                 "[.losses]") {
  std::vector<int> cells(100);
  auto table = window<int>::over(ranks, cells);
  if (is_victim) {
    table.lock(0).get();
    table.lock(victim).get();
  }
  ranks.barrier().get();
  if (is_victim) kill_victim();
  auto lock_there = table.lock(victim);
  auto lock_here = table.lock_shared(0);
  auto notified = table.receive_notification(victim);
  auto fenced = table.fence();
  kill_victim();

  require_lost(lock_there);
  require_lost(notified);
  require_lost(fenced);
  require_lost(lock_here);
  table.lock_shared(0).get();
  int value = 0;
  require_lost(table.get(victim, 0, value));
  require_lost(table.load(victim, 0));
  table.put(next, 1, 5).get();
  table.flush(next).get();
  table.unlock(0).get();
  std::vector<int> living(static_cast<std::size_t>(victim));
  std::iota(living.begin(), living.end(), 0);
  ranks.subgroup(living).get().barrier().get();
  shrink(ranks).get().barrier().get();
  REQUIRE(cells[1] == 5);
  require_lost(table.close());
}

TEST_CASE_METHOD(doomed_group, "nobody waits for a survivor that has gone to shrink", "[.losses]") {
  const group twin = ranks.duplicate().get();
  auto table = window<int>::allocate(twin, 1);
  std::optional gone = window<int>::allocate(ranks, 1);
  if (ranks.rank() == 0) table.lock(0).get();
  ranks.barrier().get();
  kill_victim();
  require_lost(ranks.receive<int>(victim));
  if (ranks.rank() == 0) {
    gone.reset();
  } else {
    require_lost(gone->receive_notification(0));
    require_lost(gone->lock(0));
    require_lost(table.lock(0));
    require_lost(table.receive_notification(0));
    require_lost(twin.receive<int>(0));
  }
  shrink(ranks).get();
}

TEST_CASE_METHOD(doomed_group, "what a loss causes is rank_lost, through calls and tasks",
                 "[.losses]") {
  const group others = ranks.split(is_victim ? 1 : 0).get();
  ranks.barrier().get();
  if (is_victim) kill_victim();
  const task_pool pool(others, {.threads = 1});
  const function<void(int)> relay = others.function("relay", [&](int hops) -> task<> {
    if (hops > 0) co_return co_await relay.call(next, hops - 1);
    co_await ranks.receive<int>(victim);
  });
  auto relayed = relay.call(next, 3);
  relay.post(next, 1);
  pool.spawn([](const message<int>& /*unused*/) {}, ranks.receive<int>(victim));
  kill_victim();
  require_lost(relayed);
  require_lost(others.quiesce());
  others.quiesce().get();
}

TEST_CASE_METHOD(doomed_group, "a call fails if its target has dropped the group after the loss",
                 "[.losses]") {
  std::optional twin = ranks.duplicate().get();
  const group others = ranks.split(is_victim ? 1 : 0).get();
  std::optional ask = twin->function("ask", [] {});
  ranks.barrier().get();
  kill_victim();
  require_lost(twin->receive<int>(victim));
  if (ranks.rank() != 0) {
    ask.reset();
    twin.reset();
  }
  others.barrier().get();
  for (int each = 0; each < 2 && ranks.rank() == 0; ++each) require_lost(ask->call(1));

  // The ranks may be in different rounds by now, with other functions of one name.
  if (ranks.rank() == 0) {
    const auto later = ranks.function("round", [](int /*unused*/) {});
    others.barrier().get();
    later.post(1, 0);
    require_lost(later.call(1, 0));
    others.barrier().get();
  } else {
    const auto earlier = ranks.function("round", [] {});
    others.barrier().get();
    others.barrier().get();
  }
}

TEST_CASE_METHOD(doomed_group, "no message is received behind one that shrink has discarded",
                 "[.losses]") {
  const group others = ranks.split(is_victim ? 1 : 0).get();
  if (ranks.rank() == 0) {
    ranks.send(1, 1).get();
    static_cast<void>(ranks.send(1, pattern(1, 300'000)));
    ranks.send(1, 3).get();
  }
  others.barrier().get();
  kill_victim();
  require_lost(ranks.receive<int>(victim));
  shrink(ranks).get();
  if (ranks.rank() != 1) return;
  REQUIRE(ranks.receive<int>(0).get().data == 1);
  require_lost(ranks.receive<int>(0));
}

TEST_CASE_METHOD(doomed_group, "a writer that is killed in mid-message blocks nobody else",
                 "[.losses]") {
  const std::size_t size = 2'000'000;
  if (is_victim) {
    std::thread([] {
      std::this_thread::sleep_for(30ms);
      ::kill(::getpid(), SIGKILL);
    }).detach();
    for (;;) ranks.send(0, pattern(2, size)).get();
  }
  if (ranks.rank() != 0) return ranks.send(0, pattern(3, size)).get();
  std::vector<std::byte> room(size);
  while (failure_of(ranks.receive(victim, room)) != errc::rank_lost) REQUIRE(is_pattern(2, room));
  for (int rank = 1; rank < victim; ++rank) {
    ranks.receive(rank, room).get();
    REQUIRE(is_pattern(3, room));
  }
}

TEST_CASE_METHOD(doomed_group, "shrink frees those that wait only for other survivors",
                 "[.losses]") {
  kill_victim();
  require_lost(ranks.receive<int>(ranks.rank() == 0 ? victim : 0));
  const group left = shrink(ranks).get();
  REQUIRE(left.size() == victim);
  REQUIRE(left.rank() == ranks.rank());
  REQUIRE(left.allreduce(1, std::plus<>{}).get() == victim);
}

TEST_CASE_METHOD(doomed_group, "survivors that all unwind past unmatched sends go on",
                 "[.losses]") {
  const std::vector<std::byte> large = pattern(1, 300'000);
  kill_victim();
  const auto exchange = [&] {
    const auto sent = ranks.send(next, large);
    ranks.receive<int>(victim).get();
  };
  REQUIRE_THROWS_AS(exchange(), error);
}

TEST_CASE_METHOD(doomed_group, "a rank that dies during shrink is left out by all", "[.losses]") {
  if (is_victim) {
    const auto unfinished = shrink(ranks);
    kill_victim();
  }
  if (ranks.rank() == 0) {
    kill_victim();
    require_lost(ranks.receive<int>(victim));
  }
  auto shrunk = shrink(ranks);
  if (ranks.rank() != 0) kill_victim();
  REQUIRE(shrunk.get().allgather(ranks.rank()).get().size() == static_cast<std::size_t>(victim));
}

// Not a loss: the last rank just ends its runtime. It runs alone, under any launcher.
TEST_CASE("what waits for a rank that has left fails, and what it has sent arrives", "[.leaver]") {
  const group& world = everyone();
  const int leaver = world.size() - 1;
  const std::vector<std::byte> large = pattern(4, 300'000);
  if (world.rank() == leaver) {
    (void)world.send(0, pattern(4, large.size()), tag{1});
    // Dropping it here would wait for the others.
    static const auto begun = world.allreduce(1, std::plus<>{}).then([](int /*sum*/) {});
    return;
  }
  if (world.rank() != 0) {
    REQUIRE(world.allreduce(1, std::plus<>{}).get() == world.size());
    return;
  }
  auto named = world.receive<int>(leaver, tag{2});
  auto unwanted = world.send(leaver, large);
  REQUIRE_THROWS_WITH(named.get(),
                      mentions("rank " + std::to_string(leaver) + " has ended its runtime"));
  unwanted.get();
  REQUIRE(is_pattern(4, world.receive<std::vector<std::byte>>(leaver, tag{1}).get().data));
  REQUIRE(world.allreduce(1, std::plus<>{}).get() == world.size());

  // The thread sanitizer has a thread, which Parley takes for one that could still send.
  if (std::getenv("TSAN_OPTIONS") != nullptr) experimental::set_calls_serialised(true);
  auto met = world.barrier();
  REQUIRE(failure_of(world.receive<int>(any_rank, tag{2})) == errc::rank_left);
  REQUIRE(failure_of(met) == errc::rank_left);
}

}  // namespace
}  // namespace parley::test
