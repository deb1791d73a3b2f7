// The program of tools/bench/summary: a ring of exchanges and allreduces, in which the last rank is
// late every so often. That rank prints the nanoseconds that it has added.
#include <chrono>
#include <cstdio>
#include <parley/parley.hpp>

namespace {

using namespace std::chrono_literals;
using steady = std::chrono::steady_clock;

// Enough for a million events in all.
constexpr int steps_of_all_ranks = 300'000;
constexpr int delays = 100;
constexpr auto delay = 20ms;

steady::duration compute() {
  const auto start = steady::now();
  while (steady::now() - start < delay) {
  }
  return steady::now() - start;
}

}  // namespace

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const int ranks = world.size();
  const bool is_late = world.rank() == ranks - 1;
  const int steps = steps_of_all_ranks / ranks / delays * delays;
  steady::duration added{};
  for (int step = 0; step < steps; ++step) {
    if (is_late && step % (steps / delays) == 0) added += compute();
    auto sent = world.send((world.rank() + 1) % ranks, int{step});
    const int theirs = world.receive<int>((world.rank() + ranks - 1) % ranks).get().data;
    sent.get();
    if (world.allreduce(theirs, parley::op::max).get() != step) return 1;
  }
  if (is_late) std::printf("%ld\n", static_cast<long>(added / 1ns));
}
