// The task pool.
#include <thread>

#include "job/job.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

/// Occupies a worker until it is destroyed.
class obstacle {
 public:
  explicit obstacle(const task_pool& pool) {
    pool.spawn([stage = stage_] {
      for (*stage = 1; *stage == 1;) std::this_thread::sleep_for(100us);
    });
    while (*stage_ == 0) std::this_thread::sleep_for(100us);
  }
  obstacle(const obstacle&) = delete;
  obstacle& operator=(const obstacle&) = delete;
  ~obstacle() { *stage_ = 2; }

 private:
  std::shared_ptr<std::atomic<int>> stage_ = std::make_shared<std::atomic<int>>(0);
};

void count_leaves(const task_pool& pool, int depth, std::atomic<int>& leaves) {
  if (depth == 0) return static_cast<void>(++leaves);
  for (int half = 0; half < 2; ++half) {
    pool.spawn([&pool, depth, &leaves] { count_leaves(pool, depth - 1, leaves); });
  }
}

TEST_CASE("every task runs once, however threads steal them", "[tasks]") {
  const circle ranks;
  const task_pool pool(ranks.world, {.threads = GENERATE(1, 4)});
  const int depth = static_cast<int>(scaled(14, 9));
  std::atomic<int> leaves{0};
  count_leaves(pool, depth, leaves);
  pool.spawn([&] {
    for (int each = 0; each < 1000; ++each) pool.spawn([&] { ++leaves; });
  });
  ranks.world.quiesce().get();
  REQUIRE(leaves == (1 << depth) + 1000);
}

TEST_CASE("a sleeping worker takes the task that a busy one has spawned", "[tasks]") {
  const circle ranks;
  const task_pool pool(ranks.world, {.threads = 2});
  std::this_thread::sleep_for(5ms);
  std::atomic<std::thread::id> thief{};
  const auto victim = pool.run([&] {
                            pool.spawn([&] { thief = std::this_thread::get_id(); });
                            while (thief.load() == std::thread::id{})
                              std::this_thread::sleep_for(100us);
                            return std::this_thread::get_id();
                          })
                          .get();
  REQUIRE(thief.load() != victim);
  REQUIRE(victim != std::this_thread::get_id());
}

TEST_CASE("tasks start by priority, and one that has not started can be cancelled", "[tasks]") {
  const circle ranks;
  const task_pool pool(ranks.world, {.threads = 1});
  std::string order;
  promise<void> never;
  {
    const obstacle in_the_way(pool);
    pool.spawn(priority::low, [&] { order += 'l'; });
    pool.spawn([&] { order += '1'; });
    pool.spawn([&] { order += '2'; });
    pool.spawn(priority::high, [&] { order += 'h'; });
    auto due = pool.run([&] { order += '!'; });
    auto waiting = pool.run([&] { order += '?'; }, never.get_future());
    REQUIRE(due.cancel());
    REQUIRE(waiting.cancel());
    REQUIRE(failure_of(due) == errc::cancelled);
    static_cast<void>(ranks.world.barrier().then(on(pool), [&] { order += '#'; }));
  }
  ranks.world.quiesce().get();
  REQUIRE(order == "h12l");
}

TEST_CASE("a task starts when its futures are ready, and gets their results or failure",
          "[tasks]") {
  const auto [world, next, previous] = circle();
  const task_pool pool(world);
  const auto text = pool.run([] { return std::string("ab"); }).share();
  const auto repeat = [](const std::string& part, const message<int>& times) {
    return part.size() * static_cast<std::size_t>(times.data);
  };
  auto length = pool.run(repeat, text, world.barrier(), world.receive<int>(previous));
  pool.spawn(
      [members = world, to = next](const std::string&) { static_cast<void>(members.send(to, 3)); },
      text);
  REQUIRE(length.get() == 6);
  REQUIRE(failure_of(pool.run([] { FAIL("its input failed"); }, world.send(-5, 1))) ==
          errc::invalid_rank);
  REQUIRE(failure_of(pool.run([] { after(1h).get(); })) == errc::would_block);
  REQUIRE_THROWS_AS(pool.run([](int) {}, future<int>{}), error);
  world.quiesce().get();
}

TEST_CASE("a task that is a coroutine keeps its captures and arguments", "[tasks]") {
  const circle ranks;
  const task_pool pool(ranks.world);
  const auto append = [end = std::string(100, 'e')](const std::string& start) -> task<std::string> {
    co_await after(1ms);
    co_return start + end;
  };
  auto whole = pool.run(append, pool.run([] { return std::string(100, 's'); }));
  std::size_t size = 0;
  pool.spawn([&size, append]() -> task<> {
    const std::string start = "s";
    size = std::get<0>(co_await when_all(append(start), after(0s))).size();
  });
  ranks.world.quiesce().get();
  REQUIRE(whole.get() == std::string(100, 's') + std::string(100, 'e'));
  REQUIRE(size == 101);
}

TEST_CASE("idle ranks take the tasks of one whose worker is busy", "[tasks]") {
  const circle ranks;
  const group& world = ranks.world;
  const task_pool pool(world, {.threads = 1});
  constexpr int count = 64;
  std::atomic<int> runs{0};
  int reports = 0;
  const auto report = world.function("report", [&] { ++reports; });
  const auto work = world.function(
      "work",
      [&](caller from, const std::vector<std::byte>& data) {
        runs += from.rank == 0 && is_pattern(1, data) ? 1 : 0;
        report.post(0);
      },
      on(pool));
  if (world.rank() == 0) {
    const obstacle in_the_way(pool);
    for (int each = 1; each <= count; ++each) {
      pool.spawn(any_rank, work, pattern(1, each % 8 == 0 ? 20'000 : 10));
      // The last comes alone, to ranks that have long been idle.
      if (each < count - 1 || world.size() == 1) continue;
      while (reports < each) after(200us).get();
      after(5ms).get();
    }
  }
  world.quiesce().get();
  REQUIRE(world.allreduce(runs.load(), op::sum).get() == count);
  if (world.rank() == 0) REQUIRE(runs == (world.size() > 1 ? 0 : count));
}

TEST_CASE("a long task does not stall the network", "[tasks][background]") {
  const auto [world, next, previous] = circle();
  const task_pool pool(world, {.threads = 1});
  const obstacle in_the_way(pool);
  std::atomic<bool> has_come{false};
  auto received = world.receive<std::vector<std::byte>>(previous).then(
      on(background),
      [&](const message<std::vector<std::byte>>& got) { has_come = is_pattern(1, got.data); });
  auto sent = world.send(next, pattern(1, 300'000));
  while (!has_come) std::this_thread::sleep_for(1ms);
  REQUIRE(failure_of(sent) == errc{});
}

TEST_CASE("a pool runs what is due as it ends, and leaves the rest to the application", "[tasks]") {
  const circle ranks;
  std::atomic<int> leaves{0};
  promise<void> gate;
  future<std::thread::id> late;
  {
    const task_pool pool(ranks.world);
    REQUIRE(pool.threads() >= 1);
    REQUIRE_THROWS_WITH(task_pool(ranks.world), mentions("already"));
    const auto elsewhere = ranks.world.function("elsewhere", [] {});
    REQUIRE_THROWS_WITH(pool.spawn(0, elsewhere),
                        mentions("'elsewhere' is not placed on this pool"));
    count_leaves(pool, 6, leaves);
    late = pool.run([] { return std::this_thread::get_id(); }, gate.get_future());
  }
  REQUIRE(leaves == 64);
  gate.set_value();
  REQUIRE(late.get() == std::this_thread::get_id());
  REQUIRE_THROWS_AS(task_pool(ranks.world, {.threads = -1}), error);
}

}  // namespace
}  // namespace parley::test
