// laboratory MODE [ARGUMENT]
//
// What the tests of traces, counters and placement observe:
//   everything NAME  messages on two lanes, a call and a task, all inside a span of that name
//   spans COUNT      that many spans on each rank
//   crash            the last rank dies inside a span, after a message to rank 0
//   lanes COUNT      makes that many lanes from the first of its CPUs
//   trips BYTES      sends that much there and back, ten times
#include <sched.h>

#include <csignal>
#include <parley/parley.hpp>
#include <string>
#include <thread>
#include <vector>

namespace {

void pass_round(const parley::group& ranks, std::size_t bytes, parley::tag label) {
  auto sent = ranks.send((ranks.rank() + 1) % ranks.size(), std::string(bytes, 'x'), label);
  ranks.receive<std::string>(parley::any_rank, label).get();
  sent.get();
}

void do_everything(const parley::group& world, const std::string& name) {
  const parley::trace_span whole(name);
  const parley::group own = world.duplicate(parley::own_lane).get();
  pass_round(world, 8, parley::tag{7});
  std::thread(pass_round, own, 1U << 20U, parley::tag{8}).join();
  const auto twice = world.function("twice", [](int number) { return 2 * number; });
  twice.call((world.rank() + 1) % world.size(), 1).get();
  const parley::task_pool pool(world, {.threads = 1});
  pool.run([] {}).get();
  world.quiesce().get();
}

void crash(const parley::group& world) {
  const parley::trace_span whole("last words");
  if (world.rank() == 0) world.receive<int>(world.size() - 1).get();
  if (world.rank() == 0) world.send(world.size() - 1, 0).get();
  if (world.rank() == world.size() - 1) {
    world.send(0, 0).get();
    world.receive<int>(0).get();
    std::raise(SIGKILL);
  }
  world.barrier().get();
}

void make_lanes(const parley::group& world, std::size_t count) {
  cpu_set_t cpus;
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  std::size_t first = 0;
  while (!CPU_ISSET(first, &cpus)) ++first;
  CPU_ZERO(&cpus);
  CPU_SET(first, &cpus);
  ::sched_setaffinity(0, sizeof cpus, &cpus);
  std::vector<parley::group> all;
  while (all.size() < count) all.push_back(world.duplicate(parley::own_lane).get());
}

}  // namespace

int main(int count, char** arguments) {
  const std::string mode = arguments[1];
  const std::string argument = count > 2 ? arguments[2] : "";
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  if (mode == "everything") do_everything(world, argument);
  if (mode == "crash") crash(world);
  if (mode == "lanes") make_lanes(world, std::stoul(argument));
  for (int left = mode == "spans" ? std::stoi(argument) : 0; left > 0; --left) {
    const parley::trace_span each("step");
  }
  for (int left = mode == "trips" ? 10 : 0; left > 0; --left) {
    pass_round(world, std::stoul(argument), parley::tag{1});
  }
}
