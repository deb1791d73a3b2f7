// The ranks of tests/cluster/scale.cpp.
//
//   ring      passes a number round, and prints `ok`
//   alltoall  the same with every other rank
//   weigh     rank 0 prints the bytes that the launcher has sent it, and its memory in KiB before
//             and after it has swapped 1 MiB with every other rank
#include <fmt/format.h>
#include <sys/socket.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <parley/parley.hpp>
#include <string>
#include <vector>

namespace {

std::atomic<long> received_so_far{0};

/// A page that two ranks share counts half for each.
long memory_in_kib() {
  std::ifstream sums("/proc/self/smaps_rollup");
  long total = 0;
  for (std::string word; sums >> word;) {
    long amount = 0;
    if ((word == "Pss_Anon:" || word == "Pss_Shmem:") && sums >> amount) total += amount;
  }
  return total;
}

void weigh(const parley::group& world, long start_up_bytes) {
  std::vector<std::byte> block(8192);
  const long before = memory_in_kib();
  for (int peer = 1; peer < world.size(); ++peer) {
    for (int count = 0; count < 128 && (world.rank() == 0 || world.rank() == peer); ++count) {
      if (world.rank() == 0) world.send(peer, block).get();
      world.receive(world.rank() == 0 ? peer : parley::any_rank, block).get();
      if (world.rank() != 0) world.send(0, block).get();
    }
  }
  if (world.rank() == 0) fmt::print("{} {} {}\n", start_up_bytes, before, memory_in_kib());
}

bool is_right(const parley::group& world, const std::string& pattern) {
  const int rank = world.rank();
  const int size = world.size();
  if (pattern == "ring") {
    auto sent = world.send((rank + 1) % size, rank);
    return world.receive<int>((rank + size - 1) % size).get().data == (rank + size - 1) % size;
  }
  std::vector<parley::future<parley::message<int>>> arrivals;
  for (int peer = 0; peer < size; ++peer) {
    arrivals.push_back(world.receive<int>(peer));
    (void)world.send(peer, rank * size + peer);
  }
  int peer = 0;
  for (auto& each : arrivals) {
    if (each.get().data != peer++ * size + rank) return false;
  }
  return true;
}

}  // namespace

// Until the start is over, the library reads this way only from the launcher.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t recv(int socket, void* room, std::size_t size, int flags) {
  const ssize_t result = ::recvfrom(socket, room, size, flags, nullptr, nullptr);
  if (result > 0) received_so_far += result;
  return result;
}

int main(int count, char** arguments) {
  const parley::runtime runtime;
  const std::string mode = count > 1 ? arguments[1] : "";
  if (mode == "weigh") {
    weigh(runtime.world(), received_so_far);
  } else if (!is_right(runtime.world(), mode)) {
    std::abort();
  } else if (runtime.world().rank() == 0) {
    fmt::print("ok\n");
  }
}
