// Task graphs: where tasks run, how long results live, and where failures go.
#include <atomic>
#include <numeric>
#include <random>

#include "job/job.hpp"

namespace parley::test::remote_tests {
namespace {

using numbers = std::vector<long>;

std::atomic<int> living{0};

struct counted {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(value);
  }

  int value = 0;
  std::shared_ptr<void> life{(++living, nullptr), [](void* /*none*/) { --living; }};
};

struct graph_stage : circle {
  explicit graph_stage(bool is_pooled = false)
      : pool(world, {.threads = 2}), graph(world, is_pooled ? on(pool) : on(application)) {}
  graph_stage(const graph_stage&) = delete;
  ~graph_stage() { world.quiesce().get(); }

  [[nodiscard]] int living_anywhere() const {
    world.quiesce().get();
    return world.allreduce(living.load(), op::sum).get();
  }

  task_pool pool;
  task_graph graph;
};

TEST_CASE("a random graph gives what one thread computes", "[.objects]") {
  const graph_stage on(GENERATE(false, true));
  const auto mix = [](const numbers& left, numbers right, int salt) {
    right.resize(salt % 7 == 0 ? 4000 : 3, 1);
    for (long& each : right) each = (each * 31 + left.back() + salt) % 1'000'003;
    return right;
  };
  const auto mixing = on.graph.define("mix", mix);
  std::mt19937 random(on.world.rank());
  std::vector<std::pair<remote<numbers>, numbers>> live(
      8, {mixing.submit(on.next, numbers{1}, {2L, 3L}, 1), mix({1}, {2, 3}, 1)});
  for (int step = 0; step < 1500; ++step) {
    const auto [left, left_value] = live[random() % live.size()];
    const auto [right, right_value] = live[random() % live.size()];
    const int rank = step % 3 == 0 ? any_rank : static_cast<int>(random() % on.world.size());
    live[random() % live.size()] = {mixing.submit(rank, left, right, step),
                                    mix(left_value, right_value, step)};
    if (step % 200 == 0) REQUIRE(left.get() == left_value);
  }
  for (const auto& [result, expected] : live) REQUIRE(result.get() == expected);
}

TEST_CASE("a task for any rank runs where most of its input lies", "[.objects][two-ranks]") {
  const graph_stage on;
  const auto make = on.graph.define("make", [](int size) { return std::string(size, 'x'); });
  const auto locate = on.graph.define("locate", [&](const std::vector<std::string>& all) {
    return std::pair(on.world.rank(), all.size());
  });
  const std::vector small_and_large{make.submit(on.world.rank(), 600), make.submit(on.next, 500),
                                    make.submit(on.next, 500)};
  CHECK(small_and_large[1].where().get() == on.next);
  CHECK(locate.submit(any_rank, small_and_large).get() == std::pair(on.next, std::size_t{3}));
  CHECK(locate.submit(any_rank, std::vector{small_and_large[0], small_and_large[1]}).get().first ==
        on.world.rank());
  CHECK_THROWS_WITH(make.submit(on.world.size(), 1), mentions("rank"));
  CHECK_THROWS_WITH(locate.submit(0, remote<std::vector<std::string>>{}),
                    mentions("the remote is empty"));
}

TEST_CASE("a result and its copies are freed with the last handle on any rank", "[.objects]") {
  const graph_stage on(GENERATE(false, true));
  const auto make = on.graph.define("make", [](int value) { return counted{value}; });
  const auto read = on.graph.define("read", [](const counted& given) { return given.value; });
  const int ranks = on.world.size();

  std::vector<remote<counted>> all =
      on.world.allgather(make.submit(on.next, on.world.rank())).get();
  CHECK(on.living_anywhere() == ranks);
  for (int rank = 0; rank < ranks; ++rank)
    CHECK(read.submit(on.world.rank(), all[rank]).get() == rank);
  CHECK(on.living_anywhere() == ranks * ranks);

  // One handle goes round the circle, and is for a while only in a message.
  future<void> sent = on.world.send(on.next, all[0]);
  all.clear();
  CHECK(on.living_anywhere() == ranks);
  std::optional last = on.world.receive<remote<counted>>(on.previous).get().data;
  sent.get();
  CHECK(last->get().value == 0);
  last.reset();
  CHECK(on.living_anywhere() == 0);

  static_cast<void>(read.submit(any_rank, make.submit(on.next, 1)));
  CHECK(on.living_anywhere() == 0);
}

TEST_CASE("a failure reaches each consumer with its code, text and rank", "[.objects]") {
  const graph_stage on(GENERATE(false, true));
  std::atomic<int> runs{0};
  const auto check = on.graph.define("check", [](int value) {
    if (value == 1) throw std::runtime_error("it is odd");
    if (value == 2) throw error(errc::out_of_range, "it is too large");
    return value;
  });
  const auto add =
      on.graph.define("add", [&](int left, int right) { return ++runs, left + right; });
  const remote<int> bad = check.submit(on.next, 1);
  const remote<int> left = add.submit(on.previous, bad, 1);
  const remote<int> both =
      add.submit(any_rank, left, add.submit(on.world.rank(), check.submit(0, 2), bad));
  const remote<int> borrowed = on.world.allgather(both).get()[on.previous];
  for (const auto& [each, origin] :
       {std::pair{both, on.next}, {left, on.next}, {bad, on.next}, {borrowed, on.world.rank()}}) {
    try {
      each.get();
      FAIL("it has succeeded");
    } catch (const remote_error& failed) {
      CHECK(failed.code() == errc::function_threw);
      CHECK(failed.rank() == origin);
      CHECK(std::string(failed.what())
                .starts_with("task 'check' on rank " + std::to_string(origin) +
                             " threw: it is odd: "));
    }
  }
  CHECK_THAT(
      text_of_failure(errc::out_of_range, add.submit(0, 1, check.submit(on.next, 2)).where()),
      mentions("it is too large"));
  on.world.quiesce().get();
  CHECK(runs == 0);
}

TEST_CASE("tasks may be coroutines that submit tasks, and may return handles", "[.objects]") {
  const graph_stage on(GENERATE(false, true));
  task_type<long(int)> fibonacci;
  fibonacci = on.graph.define("fibonacci", [&](int index) -> task<long> {
    if (index < 2) co_return index;
    const remote<long> left = fibonacci.submit(any_rank, index - 1);
    const remote<long> right = fibonacci.submit(any_rank, index - 2);
    const long first = co_await left;
    const long second = co_await right;
    co_return first + second;
  });
  const auto delegate =
      on.graph.define("delegate", [&](int index) { return fibonacci.submit(any_rank, index); });
  std::atomic<int> runs{0};
  const auto count = on.graph.define("count", [&] { ++runs; });
  const auto wait = on.graph.define("wait", [&] { return fibonacci.submit(0, 2).get(); });
  CHECK(delegate.submit(on.next, 12).get().get() == 144);
  CHECK_THAT(text_of_failure(errc::would_block, wait.submit(on.next)),
             mentions("task 'wait' tried to wait"));
  count.submit(on.next).get();
  for (int each = 0; each < 100; ++each) static_cast<void>(count.submit(on.previous));
  on.world.quiesce().get();
  CHECK(runs == 101);
}

TEST_CASE("a long chain of tasks needs no deep stack, also when it fails", "[.objects]") {
  const graph_stage on;
  const auto increase = on.graph.define("increase", [](int value) {
    return value >= 0 ? value + 1 : throw std::runtime_error("negative");
  });
  remote<int> failing = increase.submit(on.next, -1);
  remote<int> last = increase.submit(0, 0);
  for (int step = 1; step < 1000; ++step) last = increase.submit(step % on.world.size(), last);
  for (int step = 1; step < 50'000; ++step) failing = increase.submit(any_rank, failing);
  CHECK(last.get() == 1000);
  CHECK(failure_of(failing) == errc::function_threw);
}

TEST_CASE_METHOD(circle, "graphs follow each other, and a handle that outlives one says so",
                 "[.objects]") {
  remote<int> old;
  for (int round = 0; round < 20; ++round) {
    const task_graph graph(world);
    CHECK_THROWS_WITH(task_graph(world), mentions("has a task graph already"));
    const auto echo = graph.define("echo", [round](int value) { return value + round; });
    if (old.valid()) CHECK_THROWS_WITH(echo.submit(0, old), mentions("a remote of another graph"));
    old = echo.submit(next, echo.submit(previous, 1));
    CHECK(old.get() == 1 + 2 * round);
    world.quiesce().get();
  }
  CHECK_THROWS_WITH(old.get(), mentions("has ended"));
}

TEST_CASE("ranks that define a task with other types are told", "[.objects][two-ranks]") {
  const graph_stage on;
  if (on.world.rank() != 0)
    return static_cast<void>(on.graph.define("odd", [](long value) { return value; }));
  const auto odd = on.graph.define("odd", [](int value) { return value; });
  CHECK_THAT(text_of_failure(errc::signature_mismatch, odd.submit(1, 1)),
             mentions("task 'odd' has other types on rank 1"));
}

}  // namespace
}  // namespace parley::test::remote_tests
