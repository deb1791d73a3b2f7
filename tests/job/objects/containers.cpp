#include <map>
#include <random>
#include <thread>

#include "job/job.hpp"

namespace parley::test::container_tests {
namespace {

TEST_CASE_METHOD(circle, "a map follows a plain one through random updates", "[.objects]") {
  const task_pool pool(world, {.threads = 2});
  const distributed_map<std::string, long> map(world, "map",
                                               GENERATE(false, true) ? on(pool) : on(application));
  std::map<std::string, long> model;
  std::mt19937 random(world.rank());
  for (int step = 0; step < 20'000; ++step) {
    const std::string key = std::to_string(world.rank()) + '/' + std::to_string(random() % 300);
    const long value = static_cast<long>(random() % 1000);
    switch (random() % 100 / 14) {
      case 0: map.insert(key, value), model.emplace(key, value); break;
      case 1: map.insert_or_assign(key, value), model[key] = value; break;
      case 2: map.erase(key), model.erase(key); break;
      case 3:
        map.visit(
            key, [](const std::string& /*key*/, long& own, long more) { own ^= more; }, value),
            model[key] ^= value;
        break;
      case 4: map.reduce(key, value, op::max), model[key] = std::max(model[key], value); break;
      case 7:
        REQUIRE(map.find(key).get() ==
                (model.contains(key) ? std::optional(model[key]) : std::nullopt));
        break;
      default: map.reduce(key, value, std::plus<>{}), model[key] += value;
    }
  }
  world.quiesce().get();
  for (const auto& [key, value] : model) REQUIRE(map.find(key).get() == value);
  CHECK(map.size().get() == world.allreduce(model.size(), op::sum).get());
  const auto throws = [](const std::string& /*key*/, long& /*value*/) -> int {
    throw std::runtime_error("no");
  };
  world.quiesce().get();
  CHECK_THAT(text_of_failure(errc::function_threw, map.call("k", throws)),
             mentions("map 'map'") && mentions("the key \"k\": no"));
  world.quiesce().get();
}

TEST_CASE_METHOD(circle, "additions to one key combine before they leave",
                 "[.objects][two-ranks]") {
  const distributed_counter<int> counts(world, "counts", {},
                                        [](int key, int /*ranks*/) { return key; });
  const auto bytes_sent = [] {
    std::uint64_t bytes = 0;
    for (const auto& lane : this_runtime().counters().lanes) {
      for (const auto& each : lane.peers) bytes += each.active_sent.bytes;
    }
    return bytes;
  };
  const std::uint64_t before = bytes_sent();
  for (int step = 0; step < 100'000; ++step) counts.add(next);
  world.quiesce().get();
  CHECK(bytes_sent() - before < 10'000);
  CHECK(counts.count(previous).get() == 100'000);
  world.quiesce().get();
}

TEST_CASE_METHOD(circle, "a counter takes many keys from many threads, and ranks them",
                 "[.objects]") {
  const distributed_counter<long> counts(world, "counts");
  const auto add_all = [&] {
    for (long key = 0; key < 50'000; ++key) counts.add(key, key % 1000);
  };
  std::thread other(add_all);
  add_all();
  // A post may wait for this rank's credit, which only a thread that is in Parley gives.
  promise<void> joined;
  future<void> has_joined = joined.get_future();
  std::thread joiner([&] { other.join(), joined.set_value(); });
  has_joined.get();
  joiner.join();
  world.quiesce().get();
  const long most = 2L * 999 * world.size();
  using ranking = std::vector<std::pair<long, std::int64_t>>;
  CHECK(counts.top(3).get() == ranking{{999, most}, {1999, most}, {2999, most}});
  CHECK(counts.top(1, std::less<>{}).get() == ranking{{0, 0}});
  CHECK(counts.top(0).get().empty());
  CHECK(counts.size().get() == 50'000);
  CHECK(counts.count(-1).get() == 0);
  world.quiesce().get();
}

TEST_CASE_METHOD(circle, "a set may be updated while it is walked", "[.objects]") {
  const distributed_set<int> set(world, "set");
  for (int key = 0; key < 1000; ++key) set.insert(key);
  world.quiesce().get();
  std::size_t seen = 0;
  set.for_each_local([&](int key) {
    if (key >= 1000) return;  // from a rank that was quicker
    ++seen;
    for (int step = 1; step < 20; ++step) set.insert(key + 1000 * step);
    set.erase(key);
  });
  world.quiesce().get();
  CHECK(world.allreduce(seen, op::sum).get() == 1000);
  CHECK(set.size().get() == 19'000);
  CHECK((set.contains(1000).get() && !set.contains(999).get()));
  world.quiesce().get();
}

TEST_CASE_METHOD(circle, "an array has all its elements, and no others", "[.objects]") {
  const std::uint64_t length = GENERATE(0, 1, 101);
  const distributed_array<double> array(world, "array", length, 0.5);
  CHECK(array.size().get() == length);
  for (std::uint64_t index = 0; index < length; ++index) array.reduce(index, 1, op::sum);
  world.quiesce().get();
  for (std::uint64_t index = 0; index < length; ++index)
    REQUIRE(array.get(index).get() == 0.5 + world.size());
  CHECK_THROWS_WITH(array.set(length, 1),
                    mentions("array 'array' has no place for the key " + std::to_string(length)));
  CHECK_THROWS_AS(array.reduce(length, 1, op::sum), error);
  world.quiesce().get();
}

}  // namespace
}  // namespace parley::test::container_tests
