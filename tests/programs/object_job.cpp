// Jobs of collections, task graphs and checkpoints. All check their data, and exit with 3 if it is
// wrong.
//
//   saves FOLDER TIMES  goes on from the folder's checkpoint, if any, and saves so many more
//   sample FOLDER       writes the checkpoint that tests/samples keeps, or checks it if it is there
//   rolls-back SEED     steps on objects, with checkpoints in memory, while ranks are killed
//   rolls-back          the same, until somebody else kills some
//   repeats SEED        a graph of repeatable tasks, while ranks are killed
//   loses               prints which tasks a rank has taken with it
//   hangs               a task, a method and a promise wait for ever
//   moves               balances once
//   missing, twice, throws, unasked   each makes a mistake that ends the job
#include <fmt/format.h>

#include <csignal>
#include <cstdio>
#include <map>
#include <parley/parley.hpp>
#include <random>
#include <thread>

#include "reports.hpp"

namespace {

using parley::group;
using words = std::vector<std::string>;

using parley::test::expect;
using parley::test::say;

constexpr int cell_count = 64;

std::uint64_t stir(std::uint64_t value, std::uint64_t step) {
  return value * 6364136223846793005U + step;
}

struct cell {
  using self = parley::self<int, cell>;

  void send(const self& me, int step) const {
    me[(me.key() + step) % cell_count].post<&cell::take>(value);
  }
  void take(std::uint64_t given) { arrived = given; }
  void advance(int step) { value = stir(value ^ arrived >> 7U, step); }
  [[nodiscard]] std::uint64_t read() const { return value; }
  [[nodiscard]] double load() const { return static_cast<double>(value % 10); }
  void fail() const { throw std::runtime_error("it has " + std::to_string(value)); }
  parley::task<> stall() {
    parley::promise<void> never;
    parley::future<void> result = never.get_future();
    co_await result;
    ++value;
  }

  std::uint64_t value = 0;
  std::uint64_t arrived = 0;
  std::vector<char> ballast = {};
};

using cells = parley::collection<int, cell>;

void fill(const group& ranks, const cells& all, std::size_t ballast = 0) {
  for (int key = ranks.rank(); key < cell_count; key += ranks.size())
    all.insert(key, {static_cast<unsigned>(key), 0, std::vector<char>(ballast)});
  ranks.quiesce().get();
}

void take_step(const group& ranks, const cells& all, int& step) {
  if (ranks.rank() == 0) all.broadcast<&cell::send>(step);
  ranks.quiesce().get();
  if (ranks.rank() == 0) all.broadcast<&cell::advance>(step);
  ranks.quiesce().get();
  ++step;
}

void check_cells(const group& ranks, const cells& all, int steps) {
  std::vector<cell> model;
  for (unsigned key = 0; key < cell_count; ++key) model.push_back({key});
  for (int step = 0; step < steps; ++step) {
    for (int key = 0; key < cell_count; ++key)
      model[(key + step) % cell_count].take(model[key].value);
    for (cell& each : model) each.advance(step);
  }
  for (int key = 0; key < cell_count; ++key)
    expect(all[key].call<&cell::read>().get() == model[key].value, "a cell");
  ranks.quiesce().get();
}

void saves(const group& world, const words& given) {
  const cells all(world, "cells");
  int step = 0;
  parley::has_checkpoint(given.at(0)) ? parley::restore(world, given[0], all, step).get()
                                      : fill(world, all, 30'000);
  check_cells(world, all, step);
  if (world.rank() == 0) say(fmt::format("from step {}", step));
  for (int left = std::stoi(given.at(1)); left > 0; --left) {
    take_step(world, all, step);
    parley::checkpoint(world, given[0], all, step).get();
    if (world.rank() == 0) say(fmt::format("saved step {}", step));
  }
}

struct entry {
  bool operator==(const entry&) const = default;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(marks, remark);
  }

  std::map<std::string, int> marks;
  std::optional<std::string> remark;
};

void sample(const group& world, const words& given) {
  const cells all(world, "cells");
  const parley::distributed_map<std::pair<int, std::string>, entry> map(world, "entries");
  const parley::distributed_set<double> set(world, "numbers");
  const parley::distributed_counter<std::string> counter(world, "words");
  const parley::distributed_array<float> array(world, "elements", 5);
  const entry kept{{{"a", 1}, {"b", -2}}, std::string(300, 'x')};
  std::string title;
  int step = 0;
  if (!parley::has_checkpoint(given.at(0))) {
    fill(world, all);
    take_step(world, all, step);
    map.insert({1, "one"}, kept);
    set.insert(2.5);
    if (world.rank() == 0) counter.add("word", 7);
    array.set(4, 0.25F);
    title = "the sample";
    return parley::checkpoint(world, given[0], all, map, set, counter, array, title, step).get();
  }
  parley::restore(world, given[0], all, map, set, counter, array, title, step).get();
  expect(map.find({1, "one"}).get() == kept && set.contains(2.5).get() &&
             counter.count("word").get() == 7,
         "a container");
  expect(
      array.get(4).get() == 0.25F && array.size().get() == 5 && title == "the sample" && step == 1,
      "a value");
  check_cells(world, all, step);
}

/// The victim dies within `longest` of its first call, or else at the second.
class killer {
 public:
  killer(const group& world, const words& given, int first_victim) {
    if (given.empty()) return;
    random_.seed(std::stoul(given.front()));
    is_victim_ =
        world.rank() == first_victim + static_cast<int>(random_() % (world.size() - first_victim));
  }

  void arm(std::chrono::microseconds longest) {
    if (!is_victim_) return;
    std::thread([pause = std::chrono::microseconds(random_() % longest.count())] {
      std::this_thread::sleep_for(pause);
      std::raise(SIGKILL);
    }).detach();
  }

  void strike() const {
    if (is_victim_) std::raise(SIGKILL);
  }

 private:
  std::mt19937 random_;
  bool is_victim_ = false;
};

void rolls_back(const group& world, const words& given) {
  killer death(world, given, 0);
  parley::memory_checkpoint kept;
  int step = 0;
  for (group ranks = world;;) {
    const int before = ranks.size();
    try {
      const cells all(ranks, "cells");
      if (before == world.size()) {
        fill(ranks, all, 1000);
        kept.save(ranks, all, step).get();
        ranks.barrier().get();
        death.arm(std::chrono::milliseconds(25));
        if (given.empty()) say("saved");
      } else {
        kept.restore(ranks, all, step).get();
      }
      while (step < 60 || (given.empty() && before == world.size())) {
        take_step(ranks, all, step);
        if (step % 3 == 0) all.balance().get();
        if (step % 4 == 0) kept.save(ranks, all, step).get();
      }
      death.strike();
      check_cells(ranks, all, step);
    } catch (const parley::error& failed) {
      if (failed.code() != parley::errc::rank_lost) throw;
    }
    ranks = parley::experimental::shrink(ranks).get();
    if (ranks.size() == before) return say(fmt::format("done by {}", before));
  }
}

void repeats(const group& world, const words& given) {
  killer death(world, given, 1);
  const parley::task_graph graph(world);
  const auto combine = [](std::uint64_t left, std::uint64_t right) { return stir(left, right); };
  const auto combining = graph.define("combine", combine, {.repeatable = true});
  world.barrier().get();
  death.arm(std::chrono::milliseconds(25));
  if (world.rank() == 0) {
    std::vector<std::pair<parley::remote<std::uint64_t>, std::uint64_t>> row;
    row.reserve(16 + 640);
    for (int column = 0; column < 16; ++column)
      row.emplace_back(combining.submit(parley::any_rank, column, 1), combine(column, 1));
    for (int task = 0; task < 640; ++task) {
      auto& [result, expected] = row[task % 16];
      const auto& [other, theirs] = row[(task + 1 + task / 16) % 16];
      result =
          combining.submit(task % 5 == 0 ? parley::any_rank : task % world.size(), result, other);
      expected = combine(expected, theirs);
    }
    for (int pass = 0; pass < 2; ++pass) {
      for (const auto& [result, expected] : row) expect(result.get() == expected, "a result");
      while (parley::experimental::lost_ranks(world).empty())
        parley::after(std::chrono::milliseconds(1)).get();
    }
  }
  say(fmt::format("done by {}", parley::experimental::shrink(world).get().size()));
}

void loses(const group& world, const words& /*given*/) {
  const parley::task_graph graph(world);
  const auto work =
      graph.define("work", [](int number) { return number == 4 ? std::raise(SIGKILL) : number; });
  world.barrier().get();
  std::vector<parley::remote<int>> results;
  for (int number = 0; number < 6 && world.rank() == 0; ++number) {
    results.push_back(work.submit(number % 3, number));
    if (number < 3) results.back().where().get();
  }
  std::ranges::reverse(results);
  for (const auto& each : results) {
    try {
      say(std::to_string(each.get()));
    } catch (const parley::remote_error& failed) {
      expect(failed.code() == parley::errc::rank_lost && failed.rank() == 1, "a failure");
      say(failed.what());
    }
  }
  parley::experimental::shrink(world).get();
}

void hangs(const group& world, const words& /*given*/) {
  const cells all(world, "cells", [](int /*key*/, int /*ranks*/) { return 1; });
  const parley::task_graph graph(world);
  const auto stuck = graph.define("stuck", [&]() -> parley::task<int> {
    parley::future<void> stalled = all[5].call<&cell::stall>();
    co_await stalled;
    co_return 1;
  });
  const auto later = graph.define("later", [](int number) { return number; });
  fill(world, all);
  if (world.rank() == 0) later.submit(0, stuck.submit(0)).get();
  world.quiesce().get();
}

void moves(const group& world, const words& /*given*/) {
  const cells all(world, "cells", [](int /*key*/, int /*ranks*/) { return 0; });
  fill(world, all);
  const parley::balance_result done = all.balance().get();
  check_cells(world, all, 0);
  if (world.rank() == 0) say(fmt::format("{} moved, to {:.1f}", done.moved, done.imbalance_after));
}

void makes_mistake(const group& world, const std::string& mistake) {
  const cells all(world, "cells");
  const parley::task_graph graph(world);
  const auto fail = graph.define("fail", [] { throw std::runtime_error("on purpose"); });
  fill(world, all);
  if (world.rank() == 0) {
    if (mistake == "missing") all[777].post<&cell::take>(1);
    if (mistake == "twice") all.insert(5, {});
    if (mistake == "throws") all[6].post<&cell::fail>();
    if (mistake == "unasked") static_cast<void>(fail.submit(1));
  }
  world.quiesce().get();
}

}  // namespace

int main(int count, char** arguments) {
  const parley::runtime runtime;
  const words given(arguments + 2, arguments + count);
  const std::map<std::string, void (*)(const group&, const words&)> modes{
      {"saves", saves},     {"sample", sample}, {"rolls-back", rolls_back},
      {"repeats", repeats}, {"loses", loses},   {"hangs", hangs},
      {"moves", moves}};
  const auto found = modes.find(arguments[1]);
  found != modes.end() ? found->second(runtime.world(), given)
                       : makes_mistake(runtime.world(), arguments[1]);
}
