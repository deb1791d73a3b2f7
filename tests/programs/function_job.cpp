// function_job MODE: two ranks, whose remote functions or tasks go wrong in one way.
#include <fmt/format.h>
#include <sys/resource.h>

#include <parley/parley.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;

long peak_kib() {
  rusage used{};
  ::getrusage(RUSAGE_SELF, &used);
  return used.ru_maxrss;
}

/// Prints how many arrived, and by how many KiB the larger rank grew.
void flood_a_slow_rank(const parley::group& world) {
  long count = 0;
  const auto take = world.function("take", [&](long number) {
    if (number % 500'000 == 0) std::this_thread::sleep_for(10ms);
    count += number == count ? 1 : 0;
  });
  world.barrier().get();
  const long before = peak_kib();
  if (world.rank() == 1) std::this_thread::sleep_for(100ms);
  for (long number = 0; world.rank() == 0 && number < 10'000'000; ++number) take.post(1, number);
  world.quiesce().get();
  const long growth = world.allreduce(peak_kib() - before, parley::op::max).get();
  if (world.rank() == 1) fmt::print("{} {}\n", count, growth);
}

template <class Future>
void print_failure(Future result) {
  try {
    result.get();
  } catch (const parley::error& failed) {
    fmt::print("{}\n", failed.what());
  }
}

parley::task<> fail_unseen() {
  co_await parley::after(1ms);
  throw std::range_error("ouch");
}

void misbehave(const parley::group& world, const std::string& mode) {
  const bool leads = world.rank() == 0;
  if (mode == "post-throws") {
    const auto work = world.function("work", [] { throw std::range_error("ouch"); });
    if (leads) work.post(1);
    world.quiesce().get();
  } else if (mode == "post-unknown" || mode == "post-differs") {
    parley::function<void(int)> work;
    parley::function<void(long)> other;
    if (leads) (work = world.function("work", [](int) {})).post(1, 1);
    if (!leads && mode == "post-differs") other = world.function("work", [](long) {});
    world.quiesce().get();
  } else if (mode == "spill") {
    const auto drop = world.function("drop", [](long) {});
    const auto flood = world.function("flood", [&] {
      for (;;) drop.post(0, 1);
    });
    if (leads) flood.post(0);
    world.quiesce().get();
  } else if (mode == "too-large") {
    using table = std::vector<std::string>;
    const auto work =
        world.function("work", [](const table&) { return table(1, std::string(70'000, 'x')); });
    if (leads) print_failure(work.call(1, table(1, std::string(70'000, 'x'))));
    if (leads) print_failure(work.call(1, {}));
    world.quiesce().get();
  } else if (mode == "target-ends") {
    parley::promise<void> never;
    const auto work = world.function("work", [&] { return never.get_future(); });
    const auto unknown = leads ? world.function("unknown", [] {}) : parley::function<void()>{};
    auto unanswered = leads ? work.call(1) : parley::after(20ms);
    if (leads) print_failure(unknown.call(1));
    print_failure(std::move(unanswered));
  } else if (mode == "post-never-runs") {
    if (leads) world.function("work", [] {}).post(1);
  } else if (mode == "task-throws") {
    const parley::task_pool pool(world);
    if (leads) pool.spawn([] { throw std::range_error("ouch"); });
    world.quiesce().get();
  }
}

void drop_futures(const parley::group& world, const std::string& mode) {
  const auto work =
      world.function("work", [](std::span<const int>) { throw std::range_error("ouch"); });
  auto cells = parley::window<long>::allocate(world, 4);
  const std::vector<int> large(20'000);
  if (world.rank() == 1) {
    world.send(0, 1L).get();
  } else if (mode == "coroutine") {
    static_cast<void>(fail_unseen());
  } else if (mode == "send") {
    static_cast<void>(world.send(99, 1));
  } else if (mode == "chain") {
    static_cast<void>(when_all(world.send(99, 1).then([] {}), parley::after(1h)));
  } else if (mode == "call" || mode == "view-call") {
    static_cast<void>(work.call(1, std::span(large).first(mode == "call" ? 1 : large.size())));
  } else if (mode == "receive") {
    static_cast<void>(world.receive(1, std::vector<char>(1)));
  } else if (mode == "accumulate") {
    static_cast<void>(cells.accumulate(0, 400, 1L, parley::op::sum));
  } else {
    static_cast<void>(parley::promise<int>{}.get_future());
    static_cast<void>(parley::after(1h).within(0s).wait_for(1h));
    parley::after(1h).cancel();
    print_failure(when_all(world.send(98, 1), world.send(99, 1)));
  }
  parley::after(5ms).get();
  world.quiesce().get();
  cells.close().get();
}

parley::task<> wait_long(std::shared_ptr<int> /*kept*/) { co_await parley::after(1h); }

/// What outlives the runtime fails, and nothing hangs.
void outlive(std::optional<parley::runtime>& runtime) {
  const parley::group world = runtime->world();
  const parley::task_pool pool(world);
  const auto work = world.function(
      "work", [] {}, on(pool));
  const auto kept = std::make_shared<int>();
  auto waiting = wait_long(kept);
  runtime.reset();
  if (world.rank() != 0) return;
  print_failure(std::move(waiting));
  print_failure(work.call(0));
  print_failure(world.quiesce());
  fmt::print("{}\n", kept.use_count());
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::string mode = words[1];
  std::optional<parley::runtime> runtime(std::in_place);
  if (mode == "outlive") {
    outlive(runtime);
  } else if (mode == "flood") {
    flood_a_slow_rank(runtime->world());
  } else if (mode.starts_with("dropped-")) {
    drop_futures(runtime->world(), mode.substr(mode.find('-') + 1));
  } else {
    misbehave(runtime->world(), mode);
  }
}
