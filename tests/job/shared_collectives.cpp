// Collectives that go through shared memory, and those that a binding waits for at once.
#include <thread>

#include "job/reference.hpp"
#include "job/tuned_groups.hpp"
#include "parley/binding.hpp"

namespace parley::test::shared_collective_tests {
namespace {

using namespace std::chrono_literals;

bool has_area(const group& ranks) {
  const detail::collective_group& state = detail::collective_group::of(ranks);
  const detail::lane::guard held(*state.home);
  return state.shared && state.shared->area;
}

bool could_share(const group& ranks) {
  const detail::collective_group& state = detail::collective_group::of(ranks);
  if (ranks.size() == 1 || state.ranks().hosts > 1 || state.tuning.check) return false;
  const path way = this_runtime().path_to((this_runtime().world().rank() + 1) % ranks.size());
  return way.component == "native" && way.transport == "shm";
}

}  // namespace

TEST_CASE("a group gets shared memory by its use, and then sends no messages", "[collectives]") {
  const group world = circle().world;
  const group ranks =
      with_setting(world, &detail::collective_parameters::shared_memory, std::string("auto"));
  ranks.barrier().get();
  REQUIRE_FALSE(has_area(ranks));
  // Some are in flight while the ranks agree on the memory.
  std::vector<future<int>> sums;
  sums.reserve(200);
  for (int index = 0; index < 200; ++index) sums.push_back(ranks.allreduce(index, op::sum));
  for (int index = 0; auto& each : sums) REQUIRE(each.get() == index++ * ranks.size());
  REQUIRE(has_area(ranks) == could_share(world));
  if (!has_area(ranks)) return;

  numbers data = numbers_of(ranks.rank(), ranks.size() == 2 ? 64 : 5000);
  const std::uint64_t before = bytes_sent_by(ranks);
  ranks.allreduce(data, data, op::sum).get();
  REQUIRE(bytes_sent_by(ranks) - before <
          data.size() * sizeof(data[0]));  // other groups may be ending
  REQUIRE(data == serially(add, ranks.size(), data.size()));
}

TEST_CASE("a root that runs ahead overwrites nothing, and ranks that sleep are woken",
          "[collectives]") {
  const group ranks = in_shared_memory(circle().world);
  ranks.barrier().get();
  // The first fills the slots, and the second the ring of data.
  for (const std::size_t count : {1, 500}) {
    for (const int late : {ranks.size() - 1, 0}) {
      if (ranks.rank() == late) std::this_thread::sleep_for(30ms);
      int wrong = 0;
      for (int round = 0; round < 300; ++round) {
        numbers data = numbers_of(ranks.rank() == 0 ? round : 0, count);
        ranks.broadcast(0, data).get();
        wrong += data != numbers_of(round, count) ? 1 : 0;
      }
      REQUIRE(wrong == 0);
    }
  }
}

TEST_CASE("a collective in shared memory ends while its rank does not call Parley",
          "[collectives][background]") {
  const group ranks = in_shared_memory(circle().world);
  ranks.barrier().get();
  // The second cannot begin before the first has ended, and the others wait for it.
  std::this_thread::sleep_for(ranks.rank() == 0 ? 10ms : 30ms);
  experimental::pending first = ranks.barrier();
  experimental::pending second = ranks.barrier();
  while (!second.done()) std::this_thread::sleep_for(1ms);
  REQUIRE(first.done());
  REQUIRE(second.failure() == errc{});
}

TEST_CASE("a group keeps to messages if one of its ranks can map no more", "[collectives]") {
  const group world = circle().world;
  if (world.size() < 3 || !could_share(world)) return;
  std::vector<group> pairs;
  const group two = world.split(world.rank() < 2 ? 0 : 1).get();
  while (world.rank() < 2 && pairs.size() < 40) {
    pairs.emplace_back(in_shared_memory(two)).barrier().get();
  }
  const group ranks = in_shared_memory(world);
  for (int round = 0; round < 3; ++round)
    REQUIRE(ranks.allreduce(1, op::sum).get() == ranks.size());
  REQUIRE_FALSE(has_area(ranks));
}

TEST_CASE("an input that overlaps its output anyhow is read before it is written",
          "[collectives]") {
  const group ranks = in_shared_memory(circle().world);
  for (const std::size_t count : {3, 20'000}) {
    numbers both = numbers_of(ranks.rank(), count);
    both.push_back(0);
    ranks.allreduce(std::span(both).first(count), std::span(both).last(count), op::sum).get();
    both.erase(both.begin());
    REQUIRE(both == serially(add, ranks.size(), count));
  }
}

TEST_CASE("a blocking call runs a user's operation itself, and without the lane", "[collectives]") {
  const group world = circle().world;
  for (const char* const shares : {"always", "never"}) {
    const group ranks =
        with_setting(world, &detail::collective_parameters::shared_memory, std::string(shares));
    ranks.barrier().get();
    for (const std::size_t count : {2, 60, 5000}) {
      CAPTURE(shares, count);
      bool was_continuation = false;
      bool throws = false;
      const auto watched = [&](word left, word right) {
        if (throws) throw error(errc::cancelled);
        was_continuation = was_continuation || detail::this_code.step != nullptr;
        const detail::lane::guard held(*detail::group_state::of(ranks).home);  // or deadlock
        return compose(left, right);
      };
      numbers data = numbers_of(ranks.rank(), count);
      const auto run = [&] {
        experimental::run(ranks, detail::describe_call(detail::collective_kind::allreduce, 0, data,
                                                       data, watched));
      };
      run();
      REQUIRE(data == serially(compose, ranks.size(), count));
      REQUIRE_FALSE(was_continuation);
      throws = true;
      if (ranks.size() > 1) REQUIRE_THROWS_AS(run(), error);
    }
  }
}

}  // namespace parley::test::shared_collective_tests
