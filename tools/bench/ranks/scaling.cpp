// Repeats one operation whose cost must not grow with the job, for `tools/bench/scaling`. Rank 0
// prints the bytes that it has sent and received for each repetition.
#include <functional>
#include <iostream>
#include <map>
#include <numeric>
#include <parley/parley.hpp>
#include <string>
#include <vector>

namespace {

constexpr int repetitions = 20;

using step = std::function<void()>;

std::uint64_t bytes_moved(const parley::runtime& runtime) {
  std::uint64_t bytes = 0;
  for (const parley::counters::lane& lane : runtime.counters().lanes) {
    for (const parley::counters::peer& each : lane.peers) {
      bytes += each.sent.bytes + each.received.bytes + each.active_sent.bytes +
               each.active_received.bytes;
    }
  }
  return bytes;
}

// Nothing waits for a group's end, so a barrier gives that the time.
step drop_group(const parley::group& world) {
  std::vector<parley::group> groups;
  groups.reserve(2 * std::size_t{repetitions});
  for (int made = 0; made < 2 * repetitions; ++made) groups.push_back(world.duplicate().get());
  return [world, groups = std::move(groups)]() mutable {
    groups.pop_back();
    world.barrier().get();
  };
}

step subgroup_of_all(const parley::group& world) {
  std::vector<int> ranks(static_cast<std::size_t>(world.size()));
  std::iota(ranks.begin(), ranks.end(), 0);
  return [=] { world.subgroup(ranks, parley::tag{1}).get(); };
}

step quiesce(const parley::group& world) {
  return [=] { world.quiesce().get(); };
}

// Rank 0 has a ring from every rank, and all but one have long been silent.
step round_trip_among_silent(const parley::group& world) {
  if (world.rank() != 0) world.send(0, 0, parley::tag{1}).get();
  for (int rank = 1; world.rank() == 0 && rank < world.size(); ++rank) {
    world.receive<int>(rank, parley::tag{1}).get();
  }
  step round_trip = [=] {
    if (world.rank() == 0) world.send(1, 0).get();
    if (world.rank() <= 1) world.receive<int>(1 - world.rank()).get();
    if (world.rank() == 1) world.send(0, 0).get();
  };
  for (int count = 0; count < 2000; ++count) round_trip();
  return round_trip;
}

}  // namespace

// Callgrind counts the instructions inside this function.
extern "C" [[gnu::noinline]] void measured(const step& once) {
  for (int count = 0; count < repetitions; ++count) once();
}

int main(int argc, char** argv) {
  const std::map<std::string, step (*)(const parley::group&)> operations{
      {"drop", drop_group},
      {"subgroup", subgroup_of_all},
      {"quiesce", quiesce},
      {"round-trip", round_trip_among_silent}};
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  if (argc != 2 || !operations.contains(argv[1]) || world.size() < 2) {
    std::cerr << "run this on 2 ranks or more, with drop, subgroup, quiesce or round-trip\n";
    return 2;
  }
  const step once = operations.at(argv[1])(world);
  for (int count = 0; count < repetitions; ++count) once();  // which makes the connections
  const std::uint64_t before = bytes_moved(runtime);
  measured(once);
  if (world.rank() == 0) std::cout << (bytes_moved(runtime) - before) / repetitions << '\n';
  // Only rank 0 ends this wait, so no other message disturbs its count.
  int done = 0;
  world.broadcast(0, std::span(&done, 1)).get();
}
