// laboratory MODE [ARGUMENT]
//
// What the tests of traces, counters and placement observe:
//   everything NAME  messages on two lanes, a call and a task, all inside a span of that name
//   spans COUNT      that many spans on each rank
//   crash            the last rank dies inside a span, after a message to rank 0
//   lanes COUNT      makes that many lanes from the first of its CPUs
//   trips BYTES      sends that much there and back, ten times
//   late HOW         rank 1 computes for 300 ms, while the others wait for it in that way
//   counted          collectives, accesses from two threads, and 4 MB that arrive in the background
//   puts             rank 0 waits for each of 20 large puts, and never flushes
//   first            rank 0 prints the order in which the others' messages arrive
//   unflushed        rank 1 prints how many of 20 puts it sees late, for want of a flush
#include <sched.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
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

void compute(std::chrono::milliseconds length) {
  const parley::trace_span whole("planted");
  std::this_thread::sleep_for(length);
}

parley::task<> relay(parley::group world) {
  co_await world.receive<int>(world.rank() - 1);
  if (world.rank() + 1 < world.size()) co_await world.send(world.rank() + 1, 0);
}

void wait_for_late_rank(const parley::group& world, const std::string& how) {
  const auto echo = world.function("echo", [](int number) { return number; });
  parley::window<int> cells = parley::window<int>::allocate(world, 1);
  const std::vector<char> large(1 << 20);
  const parley::task_pool pool(world, {.threads = 1});
  const int rank = world.rank();
  if (how == "lock" && rank == 1) cells.lock(0).get();
  world.barrier().get();
  const auto be_late = [] { compute(std::chrono::milliseconds{300}); };
  if (rank == 1) how == "pool" ? pool.spawn(be_late) : be_late();
  if (how == "death" && rank == 1) std::raise(SIGKILL);
  if (how == "lock" && rank != 1) cells.lock(0).get();
  if (how == "lock") cells.unlock(0).get();
  if (how == "allreduce" || how == "death") world.allreduce(1, parley::op::sum).get();
  if (how == "fence") cells.fence().get();
  if (how == "call" && rank != 1) echo.call(1, 0).get();
  if (how == "send" && rank != 1) world.send(1, large).get();
  for (int left = how == "send" && rank == 1 ? world.size() - 1 : 0; left > 0; --left) {
    world.receive<std::vector<char>>(parley::any_rank).get();
  }
  if (how == "chain" && rank == 1) world.send(2, 0).get();
  if (how == "chain" && rank > 1) relay(world).get();
  parley::trace_mark("done");
  parley::trace_value("residual", 0.5);
  parley::trace_value("residual", std::nan(""));
  world.quiesce().get();
}

void do_counted(const parley::runtime& runtime) {
  const parley::group world = runtime.world();
  parley::window<long> cells = parley::window<long>::allocate(world, 4);
  const int other = 1 - world.rank();
  for (int round = 0; round < 40; ++round) world.allreduce(1.0, parley::op::sum).get();
  const auto access = [&](std::size_t offset) {
    cells.put(other, offset, 1L).get();
    cells.fetch_and_op(other, 2, 1L, parley::op::sum).get();
  };
  std::thread second(access, 0);
  access(1);
  second.join();
  cells.fence().get();

  std::vector<char> large(4'000'000);
  parley::future<parley::envelope> arriving;
  if (world.rank() == 1) arriving = world.receive(0, large);
  if (world.rank() == 1) world.send(0, 0, parley::tag{1}).get();
  if (world.rank() == 0) world.receive<int>(1, parley::tag{1}).get();
  if (world.rank() == 0) world.send(1, large).get();
  while (world.rank() == 1 &&
         runtime.counters().lanes[0].background.bytes_received < large.size()) {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
  if (world.rank() == 1) arriving.get();
  if (world.rank() == 0) parley::after(std::chrono::milliseconds{100}).get();
}

void put_much(const parley::group& world) {
  std::vector<char> own(4 << 20);
  auto cells = parley::window<char>::over(world, std::span(own));
  for (int left = world.rank() == 0 ? 20 : 0; left > 0; --left) cells.put(1, 0, own).get();
  cells.close().get();
}

void print_arrivals(const parley::group& world) {
  world.barrier().get();
  if (world.rank() != 0) world.send(0, 0).get();
  for (int left = world.rank() == 0 ? world.size() - 1 : 0; left > 0; --left) {
    std::printf("%d", world.receive<int>(parley::any_rank).get().source);
  }
}

void forget_flushes(const parley::group& world) {
  parley::window<int> cells = parley::window<int>::allocate(world, 1);
  int late = 0;
  for (int round = 1; round <= 20; ++round) {
    if (world.rank() == 0) {
      cells.put(1, 0, round).get();
      world.send(1, 0).get();
    } else {
      world.receive<int>(0).get();
      late += std::atomic_ref(cells.local()[0]).load() != round ? 1 : 0;
    }
    cells.fence().get();
  }
  if (world.rank() == 1) std::printf("%d\n", late);
}

}  // namespace

int main(int count, char** arguments) {
  const std::string mode = arguments[1];
  const std::string argument = count > 2 ? arguments[2] : "";
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  if (mode == "everything") do_everything(world, argument);
  if (mode == "late") wait_for_late_rank(world, argument);
  if (mode == "counted") do_counted(runtime);
  if (mode == "puts") put_much(world);
  if (mode == "first") print_arrivals(world);
  if (mode == "unflushed") forget_flushes(world);
  if (mode == "crash") crash(world);
  if (mode == "lanes") make_lanes(world, std::stoul(argument));
  for (int left = mode == "spans" ? std::stoi(argument) : 0; left > 0; --left) {
    const parley::trace_span each("step");
  }
  for (int left = mode == "trips" ? 10 : 0; left > 0; --left) {
    pass_round(world, std::stoul(argument), parley::tag{1});
  }
}
