// The workloads of remote functions and tasks.
#include <dlfcn.h>

#include <cstring>

#include "parley/parley.hpp"
#include "ranks/module.hpp"
#include "ranks/parley_messages.hpp"

namespace parley::bench {
namespace {

using results = std::vector<series>;

/// Half the time of a call, so that it compares with `latency`.
results calls(parley_communicator& other, session& pair, const order& asked) {
  const auto next = other.world().function("next", [](int number) { return number + 1; });
  const auto run = [&](std::size_t steps) {
    for (int number = 0; pair.rank() == 0 && number < static_cast<int>(steps); ++number) {
      if (next.call(1, number).get() != number + 1) throw std::runtime_error("a wrong result");
    }
    pair.trade(steps);
  };
  const auto one_way = [](seconds step) { return in_ns(step) / 2; };
  return {{"call", "ns", sizeof(int), pair.time({.run = run, .figure = one_way}, asked.duration)}};
}

/// The whole time of a call to a rank that has been computing for 5 ms, and goes on for 5 more.
results background_calls(parley_communicator& other, session& pair, const order& asked) {
  static constexpr std::chrono::milliseconds head_start{5};
  const auto next = other.world().function(
      "next", [](int number) { return number + 1; }, on(background));
  const auto trial = [&](std::uint64_t seed) {
    pair.trade(seed);
    const stopwatch computing;
    while (computing.elapsed() < (pair.rank() == 0 ? head_start : 2 * head_start)) {
    }
    if (pair.rank() != 0) return 0.0;
    const stopwatch watch;
    if (next.call(1, 1).get() != 2) throw std::runtime_error("a wrong result");
    return in_ns(watch.elapsed()) / 1e3;
  };
  const std::vector<sample> times = pair.repeat(trial, asked.duration);
  std::vector<sample> rising = times;
  std::ranges::sort(rising, {}, &sample::value);
  return {{"background-call-p99", "us", sizeof(int), {rising[rising.size() * 99 / 100]}},
          {"background-call", "us", sizeof(int), times}};
}

/// The time of a `trace_span`. All of them together fill a quarter of the default buffer, since one
/// that is dropped costs less.
results spans(parley_communicator& /*other*/, session& /*pair*/, const order& /*asked*/) {
  constexpr int count = 10'000;
  std::vector<sample> times(20);
  for (sample& each : times) {
    const stopwatch watch;
    for (int span = 0; span < count; ++span) const trace_span timed("span");
    each.value = in_ns(watch.elapsed()) / count;
  }
  return {{"span", "ns", 0, times}};
}

void post_numbers(const function<void(std::uint64_t)>& take, std::uint64_t number,
                  std::uint64_t last) {
  const volatile int destination = 1;  // as in `batch_by_hand`
  while (number != last) take.post(destination, ++number);
}

results posts(parley_communicator& other, session& pair, const order& asked) {
  number_sink sink;
  const auto take =
      other.world().function("take", [&](std::uint64_t number) { sink.take(number); });
  std::uint64_t last = 0;
  const auto run = [&](std::size_t steps) {
    const std::uint64_t before = std::exchange(last, last + steps * numbers_per_step);
    if (pair.rank() == 0) post_numbers(take, before, last);
    other.world().quiesce().get();
    if (pair.rank() == 1) sink.check(last);
  };
  return {{"post", "M/s", sizeof last,
           pair.time({.run = run, .figure = millions_of_numbers}, asked.duration)}};
}

/// The nanoseconds of a post of `make(number)`, from which `number_of` gives that number back.
template <class Value>
std::vector<sample> time_posts(const group& world, session& pair, seconds duration,
                               const char* name, auto make, auto number_of) {
  number_sink sink;
  const auto take = world.function(name, [&](Value value) { sink.take(number_of(value)); });
  std::uint64_t last = 0;
  const auto run = [&](std::size_t steps) {
    const volatile int destination = 1;  // as in `batch_by_hand`
    std::uint64_t number = std::exchange(last, last + steps * numbers_per_step);
    for (const std::uint64_t end = last; pair.rank() == 0 && number != end;) {
      take.post(destination, make(++number));
    }
    world.quiesce().get();
    if (pair.rank() == 1) sink.check(last);
  };
  const auto each = [](seconds step) { return in_ns(step) / numbers_per_step; };
  return pair.time({.run = run, .figure = each}, duration);
}

results string_posts(parley_communicator& other, session& pair, const order& asked) {
  std::string word(9, 'w');
  const auto word_for = [&](std::uint64_t number) -> const std::string& {
    std::memcpy(word.data(), &number, sizeof number);
    return word;
  };
  const auto number_in = [](const std::string& got) {
    require_right(got.size() == 9 && got.back() == 'w', "a post of a string");
    std::uint64_t number = 0;
    std::memcpy(&number, got.data(), sizeof number);
    return number;
  };
  const auto as_long = [](std::uint64_t number) { return static_cast<long>(number); };
  const seconds half = asked.duration / 2;
  const group& world = other.world();
  return {{"long-post", "ns", sizeof(long),
           time_posts<long>(world, pair, half, "take_long", as_long, as_long)},
          {"string-post", "ns", word.size(),
           time_posts<std::string>(world, pair, half, "take_word", word_for, number_in)}};
}

/// On rank 0, one task spawns many empty ones, and then the next such task.
std::vector<sample> empty_tasks(const task_pool& pool, session& pair, const order& asked) {
  struct spawner {
    void operator()() const {
      if (left == 0) return done->set_value();
      pool->spawn(spawner{pool, left - 1, runs, done});
      for (std::size_t each = 0; each < empty_tasks_per_step; ++each) {
        pool->spawn([count = runs] { ++*count; });
      }
    }

    const task_pool* pool;
    std::size_t left;
    std::size_t* runs;
    std::shared_ptr<promise<void>> done;
  };
  const auto run = [&](std::size_t steps) {
    if (pair.rank() != 0) return;
    std::size_t runs = 0;
    auto done = std::make_shared<promise<void>>();
    future<void> end = done->get_future();
    pool.spawn(spawner{&pool, steps, &runs, std::move(done)});
    end.get();
    if (runs != steps * empty_tasks_per_step) throw std::runtime_error("a task did not run");
  };
  return pair.time({.run = run, .figure = time_of_empty_task}, asked.duration);
}

/// Each task of the stencil starts when the other rank's halo has come.
struct stencil_graph {
  void run_step() {
    if (step == steps) return promise(std::move(done)).set_value();
    future<envelope> received = world.receive(peer, halo, halo_tag);
    compute(length);
    future<void> sent = world.send(peer, own = step, halo_tag);
    pool.spawn(
        [this](const envelope& /*from*/) {
          check_halo(halo, step++);
          run_step();
        },
        std::move(received), std::move(sent));
  }

  static constexpr tag halo_tag{1};

  const group& world;
  const task_pool& pool;
  std::size_t steps;
  std::size_t length;
  int peer = 1 - world.rank();
  std::uint64_t step = 0;
  std::uint64_t own = 0;
  std::uint64_t halo = 0;
  promise<void> done = {};
};

results tasks(parley_communicator& other, session& pair, const order& asked) {
  const task_pool pool(other.world(), {.threads = 1});
  const order half{asked.bytes, asked.duration / 2};
  const auto run_stencil = [&](std::size_t steps, std::size_t length) {
    stencil_graph graph{other.world(), pool, steps, length};
    future<void> end = graph.done.get_future();
    pool.spawn([&] { graph.run_step(); });
    end.get();
  };
  return {{"task-stencil", "ns", 8, find_half_efficiency(pair, half, run_stencil)},
          {"tasks", "ns", 0, empty_tasks(pool, pair, half)}};
}

results from_module(const char* file, const char* name, parley_communicator& other, session& pair,
                    const order& asked) {
  void* const loaded = ::dlopen(file, RTLD_LAZY);
  void* const entry = loaded != nullptr ? ::dlsym(loaded, name) : nullptr;
  if (entry == nullptr) throw std::runtime_error(::dlerror());
  results found;
  reinterpret_cast<module_workload*>(entry)(other.world(), pair, asked, found);
  return found;
}

template <const char* const& Name>
results of_objects(parley_communicator& other, session& pair, const order& asked) {
  return from_module("libbench_objects.so", Name, other, pair, asked);
}

constexpr const char* method_posts = "method_posts";
constexpr const char* method_calls = "method_calls";
constexpr const char* balanced_stencil = "balanced_stencil";
constexpr const char* many_objects = "many_objects";
constexpr const char* checkpoints = "checkpoints";
constexpr const char* counted_strings = "counted_strings";
constexpr const char* inserted_integers = "inserted_integers";

}  // namespace

std::span<const benchmark<parley_communicator>> parley_communicator::own_benchmarks() {
  static constexpr auto all = std::to_array<benchmark<parley_communicator>>({
      {"allocated", 1U << 20U, allocated_transfers},
      {"fresh-copy", 1U << 20U, bare_transfers},
      {"matching", 4, matching},
      {"call", 4, calls},
      {"background-call", 4, background_calls},
      {"span", 0, spans},
      {"post", 8, posts},
      {"string-post", 9, string_posts},
      {"tasks", 0, tasks},
      {"method-post", 8, of_objects<method_posts>},
      {"method-call", 4, of_objects<method_calls>},
      {"balanced-stencil", 0, of_objects<balanced_stencil>},
      {"million-objects", 0, of_objects<many_objects>},
      {"checkpoint", 0, of_objects<checkpoints>},
      {"count-strings", 10, of_objects<counted_strings>},
      {"insert-integers", 8, of_objects<inserted_integers>},
      {"tbb-tasks", 0,
       [](parley_communicator& other, session& pair, const order& asked) {
         return from_module("libbench_tbb.so", "empty_tbb_tasks", other, pair, asked);
       }},
      {"actors", 4,
       [](parley_communicator& other, session& pair, const order& asked) {
         return from_module("libbench_actors.so", "actors_over_parley", other, pair, asked);
       }},
      {"io-actors", 4,
       [](parley_communicator& other, session& pair, const order& asked) {
         return from_module("libbench_actors.so", "actors_over_caf_io", other, pair, asked);
       }},
  });
  return all;
}

}  // namespace parley::bench
