// window_job MODE: ranks that use windows, and print nothing unless something is wrong.
#include <malloc.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <parley/parley.hpp>

namespace {

using word = std::uint64_t;
using window = parley::window<word>;

void expect(bool holds, const std::string& claim) {
  if (!holds) throw std::runtime_error("untrue: " + claim);
}

/// Fills the next rank's part, and adds to its first element.
void use(const parley::group& world, const window& win) {
  const int next = (world.rank() + 1) % world.size();
  win.put(next, 0, std::vector<word>(win.size(next), 5)).get();
  win.flush(next).get();
  expect(win.fetch_and_op(next, 0, 2, parley::op::sum).get() == 5, "the put came first");
  win.fence().get();
  expect(win.local().front() == 7 && win.local().back() == 5, "the data arrived");
}

void make_and_free(const parley::group& world, int count) {
  std::vector<word> memory(8);
  for (int turn = 0; turn < count; ++turn) {
    window win = turn % 2 == 0 ? window::allocate(world, 8) : window::over(world, memory);
    use(world, win);
    win.close().get();
  }
}

struct footprint {
  footprint() {
    descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) ++mappings;
  }

  std::size_t heap = ::mallinfo2().uordblks;
  std::ptrdiff_t descriptors = 0;
  int mappings = 0;
};

/// Says whether a thousand windows have left less than 16 bytes each on the heap.
bool heap_keeps_still(const parley::group& world) {
  const footprint before;
  make_and_free(world, 1000);
  const footprint after;
  expect(after.descriptors == before.descriptors, "no descriptor is left");
  expect(after.mappings < before.mappings + 10, "no mapping is left");
  return after.heap < before.heap + 16'000;
}

void many(parley::runtime& runtime) {
  const parley::group world = runtime.world();
  runtime.pause_progress();
  make_and_free(world, 100);
  expect(heap_keeps_still(world), "no window leaves even 16 bytes");

  // Blocks that pass between two threads fill their caches, which are bounded, for a few rounds.
  runtime.resume_progress();
  make_and_free(world, 100);
  bool has_kept_still = false;
  for (int round = 0; round < 8; ++round) {
    has_kept_still = heap_keeps_still(world) || has_kept_still;
    if (world.allreduce(has_kept_still ? 0 : 1, parley::op::sum).get() == 0) break;
  }
  expect(has_kept_still, "nor does one with a progress actor");
}

void two(const parley::group& world) {
  std::vector<word> first_memory(8);
  std::vector<word> second_memory(8);
  window first = window::over(world, first_memory);
  window second = window::over(world, second_memory);
  use(world, first);
  first.close().get();
  use(world, second);
  second.close().get();
}

void caught(const parley::group& world) {
  for (int turn = 0; turn < 2; ++turn) {
    try {
      static_cast<void>(window::allocate(world, 1));
    } catch (const parley::error& failed) {
      if (failed.code() == parley::errc::window_failed) std::cout << "failed\n";
    }
  }
}

/// Moves 1 MiB each way. Rank 0 prints the component.
void large(const parley::group& world, std::size_t words, bool device_atomics) {
  std::vector<word> memory(words);
  window win = window::over(world, memory, {.device_atomics = device_atomics});
  use(world, win);
  for (int turn = 0; turn < 200; ++turn) win.accumulate(0, 1, 1, parley::op::sum).get();
  win.fence().get();
  expect(win.load(0, 1).get() == 5 + 200 * static_cast<word>(world.size()), "no sum is lost");
  if (world.rank() == 0) std::cout << win.verdict().candidates.front().component << '\n';
  win.close().get();
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string mode = arguments[1];
  std::vector<word> memory(8);
  window survivor;
  {
    parley::runtime runtime;
    const parley::group world = runtime.world();
    if (mode == "many") many(runtime);
    if (mode == "caught") caught(world);
    if (mode == "two" || mode == "twice-two") two(world);
    if (mode == "twice-two") two(world);
    if (mode == "large" || mode == "device") large(world, 1U << 17U, mode == "device");
    if (mode == "huge") large(world, 9U << 20U, false);
    if (mode != "outlives") return 0;
    survivor = window::over(world, memory);
    use(world, survivor);
    static_cast<void>(survivor.put(0, 1, word{1}));
    static_cast<void>(survivor.lock(0));
  }
  try {
    survivor.fence().get();
  } catch (const parley::error& failed) {
    return failed.code() == parley::errc::closed ? 0 : 1;
  }
  return 1;
}
