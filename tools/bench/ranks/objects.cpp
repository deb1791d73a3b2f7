// The workloads of collections, containers and checkpoints.
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "harness/group_workloads.hpp"
#include "harness/task_workloads.hpp"
#include "parley/parley.hpp"
#include "ranks/module.hpp"

namespace parley::bench {
namespace {

struct sink_object {
  void take(std::uint64_t number) { sink.take(number); }
  [[nodiscard]] int next(int number) const { return number + step; }

  number_sink sink;
  int step = 1;
};

/// A key whose hash places it on rank 1.
int key_on_second(const collection<int, sink_object>& objects) {
  int key = 0;
  while (objects[key].rank() != 1) ++key;
  return key;
}

std::uint64_t scramble(std::uint64_t number) {
  number = (number ^ number >> 30U) * 0xbf58476d1ce4e5b9;
  number = (number ^ number >> 27U) * 0x94d049bb133111eb;
  return number ^ number >> 31U;
}

/// The seconds from a barrier until `work` has returned on both ranks.
double time_together(const group& world, const std::function<void()>& work) {
  world.barrier().get();
  const stopwatch watch;
  work();
  world.barrier().get();
  return watch.elapsed().count();
}

std::size_t resident_bytes() {
  ::malloc_trim(0);
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<std::size_t>(::getpagesize());
}

/// A strip of a one-dimensional stencil, which computes for about 40 µs in each step.
struct strip {
  static constexpr int count = 256;

  void take(const self<int, strip>& me, int of_step, std::uint64_t edge) {
    sums[of_step % 2] += edge;
    for (++arrivals[of_step % 2]; arrivals[step % 2] == 3;) {
      compute(30'000);
      value = scramble(std::exchange(sums[step % 2], 0));
      arrivals[step++ % 2] = 0;
      if (step < last_step) send(me);
    }
  }

  void run_until(const self<int, strip>& me, int end) {
    last_step = end;
    send(me);
  }

  void send(const self<int, strip>& me) const {
    for (const int shift : {count - 1, 0, 1})
      me[(me.key() + shift) % count].post<&strip::take>(step, value);
  }

  [[nodiscard]] std::uint64_t read() const { return value; }

  std::uint64_t value = 0;
  int step = 0;
  int last_step = 0;
  std::array<std::uint64_t, 2> sums{};
  std::array<int, 2> arrivals{};
};

/// 100 steps. Returns the seconds and the checksum.
std::pair<double, std::uint64_t> run_stencil(const group& world, int on_first, bool is_balanced) {
  const collection<int, strip> strips(
      world, "strips", [on_first](int key, int /*ranks*/) { return key < on_first ? 0 : 1; });
  for (int key = 0; key < strip::count && world.rank() == 0; ++key)
    strips.insert(key, {static_cast<unsigned>(key)});
  world.quiesce().get();
  const double took = time_together(world, [&] {
    for (int end = 5; end <= 100; end += 5) {
      if (world.rank() == 0) strips.broadcast<&strip::run_until>(end);
      is_balanced ? static_cast<void>(strips.balance().get()) : world.quiesce().get();
    }
  });
  const std::uint64_t checksum = strips.reduce<&strip::read>(op::bit_xor).get();
  world.quiesce().get();
  return {took, checksum};
}

struct grain {
  [[nodiscard]] double load() const { return static_cast<double>(weight); }
  std::uint64_t weight = 1;
};

/// The bytes for each object beyond its key and itself, and the seconds of a balance from 3 to 1.
std::pair<double, double> balance_many(const group& world, std::uint64_t each_rank) {
  const std::size_t before = resident_bytes();
  const collection<std::uint64_t, grain> grains(world, "grains", in_blocks{2 * each_rank});
  const auto rank = static_cast<std::uint64_t>(world.rank());
  for (std::uint64_t key = 0; key < each_rank; ++key)
    grains.insert(rank * each_rank + key, {rank == 0 ? 3U : 1U});
  world.quiesce().get();
  balance_result done;
  const double took = time_together(world, [&] { done = grains.balance().get(); });
  const double bytes =
      world.allreduce(static_cast<double>(resident_bytes() - before), op::sum).get();
  require_right(done.imbalance_after < 1.01 && grains.reduce<&grain::load>(op::sum).get() ==
                                                   4.0 * static_cast<double>(each_rank),
                "a balance");
  world.quiesce().get();
  return {bytes / 2 / static_cast<double>(each_rank) - sizeof(std::uint64_t) - sizeof(grain), took};
}

struct slab {
  [[nodiscard]] std::uint64_t last() const { return words.back(); }
  std::vector<std::uint64_t> words;
};

void write_plainly(const std::string& path, const collection<int, slab>& slabs) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  bool is_written = file >= 0;
  slabs.for_each_local([&](int /*key*/, const slab& each) {
    is_written &=
        ::write(file, each.words.data(), each.words.size() * 8) == std::ssize(each.words) * 8;
  });
  require_right(is_written && ::fsync(file) == 0 && ::close(file) == 0, "a plain write");
}

constexpr std::uint64_t updates = 20'000'000;

/// Each rank gives `update` its half of the numbers. Returns millions a second.
template <class Update>
double rate_of_updates(const group& world, Update update) {
  return updates / 1e6 / time_together(world, [&] {
           for (auto number = static_cast<std::uint64_t>(world.rank()); number < updates;
                number += 2)
             update(scramble(number));
           world.quiesce().get();
         });
}

}  // namespace

extern "C" module_workload method_posts, method_calls, balanced_stencil, many_objects, checkpoints,
    counted_strings, inserted_integers;

void method_posts(const group& world, session& pair, const order& asked,
                  std::vector<series>& results) {
  const collection<int, sink_object> objects(world, "sinks");
  const int target = key_on_second(objects);
  if (pair.rank() == 0) objects.insert(target, {});
  std::uint64_t last = 0;
  const auto run = [&](std::size_t steps) {
    const volatile int key = target;  // as in `batch_by_hand`
    std::uint64_t number = std::exchange(last, last + steps * numbers_per_step);
    for (const std::uint64_t end = last; pair.rank() == 0 && number != end;)
      objects[key].post<&sink_object::take>(++number);
    world.quiesce().get();
    objects.for_each_local([&](int /*key*/, const sink_object& each) { each.sink.check(last); });
  };
  results = {{"method-post", "M/s", sizeof last,
              pair.time({.run = run, .figure = millions_of_numbers}, asked.duration)}};
}

void method_calls(const group& world, session& pair, const order& asked,
                  std::vector<series>& results) {
  const collection<int, sink_object> objects(world, "sinks");
  const int key = key_on_second(objects);
  if (pair.rank() == 0) objects.insert(key, {});
  const auto run = [&](std::size_t steps) {
    for (int number = 0; pair.rank() == 0 && number < static_cast<int>(steps); ++number)
      require_right(objects[key].call<&sink_object::next>(number).get() == number + 1, "a call");
    pair.trade(steps);
  };
  const auto one_way = [](seconds step) { return in_ns(step) / 2; };
  results = {{"method-call", "ns", sizeof(int),
              pair.time({.run = run, .figure = one_way}, asked.duration)}};
}

void balanced_stencil(const group& world, session& pair, const order& asked,
                      std::vector<series>& results) {
  std::vector<sample> even;
  std::vector<sample> unbalanced;
  const auto trial = [&](std::uint64_t /*seed*/) {
    const auto [evenly, expected] = run_stencil(world, strip::count / 2, false);
    const auto [balanced, checksum] = run_stencil(world, strip::count / 4 * 3, true);
    require_right(checksum == expected, "a stencil");
    even.push_back({evenly * 1e3});
    if (unbalanced.empty())
      unbalanced.push_back({run_stencil(world, strip::count / 4 * 3, false).first * 1e3});
    return balanced * 1e3;
  };
  const std::vector<sample> balanced = pair.repeat(trial, asked.duration);
  results = {{"even-stencil", "ms", 0, even},
             {"uneven-stencil", "ms", 0, unbalanced},
             {"balanced-stencil", "ms", 0, balanced}};
}

void many_objects(const group& world, session& pair, const order& asked,
                  std::vector<series>& results) {
  std::vector<sample> memory;
  std::vector<sample> ten_times;
  const auto trial = [&](std::uint64_t /*seed*/) {
    ten_times.push_back({balance_many(world, 10'000'000).second * 1e3});
    const auto [bytes, took] = balance_many(world, 1'000'000);
    memory.push_back({bytes});
    return took * 1e3;
  };
  const std::vector<sample> times = pair.repeat(trial, asked.duration);
  results = {{"object-memory", "B", 0, memory},
             {"ten-million-objects", "ms", 0, ten_times},
             {"million-objects", "ms", 0, times}};
}

void checkpoints(const group& world, session& pair, const order& asked,
                 std::vector<series>& results) {
  constexpr int count = 1024;
  constexpr double gigabytes = count * 1048576.0 / 1e9;
  const collection<int, slab> slabs(world, "slabs", in_blocks{count});
  for (int key = world.rank() * count / 2; key < (world.rank() + 1) * count / 2; ++key)
    slabs.insert(key, {std::vector<std::uint64_t>(1U << 17U, scramble(key))});
  world.quiesce().get();
  const std::uint64_t checksum = slabs.reduce<&slab::last>(op::bit_xor).get();
  const std::string folder = std::filesystem::temp_directory_path() /
                             ("parley-bench-" + std::to_string(pair.agree(::getpid())));
  const auto empty_folder = [&] {
    world.barrier().get();
    if (world.rank() == 0)
      std::filesystem::remove_all(folder), std::filesystem::create_directory(folder), ::sync();
  };
  std::vector<sample> plain;
  const auto trial = [&](std::uint64_t /*seed*/) {
    empty_folder();
    plain.push_back({gigabytes / time_together(world, [&] {
                       write_plainly(folder + '/' + std::to_string(world.rank()), slabs);
                     })});
    empty_folder();
    return gigabytes / time_together(world, [&] { checkpoint(world, folder, slabs).get(); });
  };
  const std::vector<sample> saved = pair.repeat(trial, asked.duration);
  const double restored =
      gigabytes / time_together(world, [&] { restore(world, folder, slabs).get(); });
  require_right(slabs.reduce<&slab::last>(op::bit_xor).get() == checksum, "a restore");
  world.quiesce().get();
  if (world.rank() == 0) std::filesystem::remove_all(folder);
  results = {{"plain-write", "GB/s", 0, plain},
             {"restore", "GB/s", 0, {{restored}}},
             {"checkpoint", "GB/s", 0, saved}};
}

void counted_strings(const group& world, session& pair, const order& asked,
                     std::vector<series>& results) {
  const auto trial = [&](std::uint64_t /*seed*/) {
    const distributed_counter<std::string> counts(world, "words");
    std::string word(10, ' ');
    const double rate = rate_of_updates(world, [&](std::uint64_t bits) {
      for (char& letter : word) letter = "ACGT"[std::exchange(bits, bits >> 2U) % 4];
      counts.add(word);
    });
    std::uint64_t total = 0;
    counts.for_each_local([&](const std::string& /*word*/, std::int64_t count) {
      total += static_cast<std::uint64_t>(count);
    });
    require_right(world.allreduce(total, op::sum).get() == updates, "a count");
    return rate;
  };
  results = {{"count-strings", "M/s", 10, pair.repeat(trial, asked.duration)}};
}

void inserted_integers(const group& world, session& pair, const order& asked,
                       std::vector<series>& results) {
  const auto trial = [&](std::uint64_t /*seed*/) {
    const distributed_set<std::uint64_t> set(world, "numbers");
    const double rate = rate_of_updates(world, [&](std::uint64_t number) { set.insert(number); });
    require_right(world.allreduce(set.local_size(), op::sum).get() == updates, "a set");
    return rate;
  };
  results = {{"insert-integers", "M/s", 8, pair.repeat(trial, asked.duration)}};
}

}  // namespace parley::bench
