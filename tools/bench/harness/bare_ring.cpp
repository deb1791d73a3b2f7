#include "harness/bare_ring.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "harness/clock.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::bench {

// Lines differ in their distance from the cores; a ring averages over many.
constexpr std::size_t slots = 64;

struct bare_ring::lines {
  struct alignas(64) slot {
    std::atomic<std::uint64_t> trip;
  };
  std::array<std::array<slot, slots>, 2> from;
};

std::unique_ptr<bare_ring> bare_ring::open(const std::string& name, int rank) {
  const int flags = rank == 0 ? O_RDWR | O_CREAT | O_EXCL : O_RDWR;
  const detail::descriptor file{::shm_open(name.c_str(), flags, 0600)};
  if (!file || ::posix_fallocate(file.get(), 0, sizeof(lines)) != 0) return nullptr;
  void* const memory =
      ::mmap(nullptr, sizeof(lines), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return nullptr;
  return std::unique_ptr<bare_ring>(new bare_ring(static_cast<lines*>(memory), rank));
}

void bare_ring::unlink(const std::string& name) { ::shm_unlink(name.c_str()); }

bare_ring::~bare_ring() { ::munmap(shared_, sizeof(lines)); }

template <class Idle>
void bare_ring::round_trip(Idle idle) {
  // A slot publishes nothing but itself, so relaxed order is enough.
  const std::uint64_t trip = ++trips_;
  auto& mine = shared_->from[rank_][trip % slots].trip;
  const auto& theirs = shared_->from[1 - rank_][trip % slots].trip;
  if (rank_ == 0) mine.store(trip, std::memory_order_relaxed);
  for (unsigned polls = 1; theirs.load(std::memory_order_relaxed) != trip; ++polls) {
    idle();
    // Ranks that are not bound can find themselves on one core.
    if (polls % 16384 == 0) ::sched_yield();
  }
  if (rank_ == 1) mine.store(trip, std::memory_order_relaxed);
}

void bare_ring::meet(const std::function<void()>& meanwhile) { round_trip(std::cref(meanwhile)); }

void bare_ring::round_trips(std::size_t count) {
  for (std::size_t done = 0; done < count; ++done) round_trip([] {});
}

double bare_ring::placement_ns() {
  // The median of several blocks ignores an interrupt, or a thread that wakes on this core.
  std::array<double, 7> blocks{};
  for (double& one_way : blocks) {
    const stopwatch watch;
    round_trips(slots);
    one_way = in_ns(watch.elapsed()) / (2 * slots);
  }
  std::sort(blocks.begin(), blocks.end());
  return blocks[blocks.size() / 2];
}

}  // namespace parley::bench
