// Moves data in one pattern, checks every byte, and prints `ok` on rank 0.
//
//   transfer all BYTES       every rank sends to every other, all at once
//   transfer one BYTES       rank 0 sends to rank 1
//   transfer flood BYTES     every other rank sends 300 messages to rank 0, which starts late
//   transfer remap BYTES     as `one`, from and to addresses whose pages are replaced in many ways
//   transfer bounce BYTES    one buffer makes 100 round trips between ranks 0 and 1
//   transfer slices BYTES    the same for 100 parts of one block from `runtime.allocate`
//   transfer paused BYTES    as `one`, 100 times, each after a barrier and a pause
//   transfer mixed BYTES     two ranks send each other that much, in messages of many sizes
//   transfer ignored BYTES   as `one`, but rank 1 only looks at its future, and never waits
#include <malloc.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iostream>
#include <parley/parley.hpp>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "platform/arena.hpp"

namespace {

using words = std::vector<std::uint64_t>;
using namespace std::chrono_literals;

constexpr int round_trips = 100;

words pattern(std::size_t bytes, int seed) {
  words data(bytes / sizeof(std::uint64_t));
  auto next = static_cast<std::uint64_t>(seed + 1) << 40U;
  for (std::uint64_t& word : data) word = next++;
  return data;
}

void expect(std::span<const std::uint64_t> data, std::size_t bytes, int seed) {
  const words wanted = pattern(bytes, seed);
  if (!std::equal(data.begin(), data.end(), wanted.begin(), wanted.end())) {
    throw std::runtime_error("a message has the wrong contents");
  }
}

void all(const parley::group& world, std::size_t bytes) {
  const words out = pattern(bytes, world.rank());
  std::vector<parley::future<void>> sends;
  for (int peer = 0; peer < world.size(); ++peer) {
    if (peer != world.rank()) sends.push_back(world.send(peer, out));
  }
  words in(out.size());
  for (int peer = 0; peer < world.size(); ++peer) {
    if (peer == world.rank()) continue;
    world.receive(peer, in).get();
    expect(in, bytes, peer);
  }
  for (auto& send : sends) send.get();
}

void one(const parley::group& world, std::size_t bytes, bool waits) {
  if (world.rank() == 0) world.send(1, pattern(bytes, 0)).get();
  if (world.rank() != 1) return;
  words in(bytes / sizeof(std::uint64_t));
  auto received = world.receive(0, in);
  while (!waits && !received.ready()) std::this_thread::sleep_for(5ms);
  received.get();
  expect(in, bytes, 0);
}

void flood(const parley::group& world, std::size_t bytes) {
  constexpr int messages = 300;
  if (world.rank() != 0) {
    std::vector<parley::future<void>> sends;
    sends.reserve(messages);
    for (int i = 0; i < messages; ++i) sends.push_back(world.send(0, pattern(bytes, i)));
    for (auto& send : sends) send.get();
    return;
  }
  std::this_thread::sleep_for(200ms);
  words in(bytes / sizeof(std::uint64_t));
  for (int peer = 1; peer < world.size(); ++peer) {
    for (int i = 0; i < messages; ++i) {
      world.receive(peer, in).get();
      expect(in, bytes, i);
    }
  }
}

/// Rank 1 must get what rank 0 now has in `memory`, and into the pages that it now has there.
void pass(const parley::group& world, void* memory, std::size_t bytes, int seed) {
  if (memory == MAP_FAILED || memory == nullptr) throw std::bad_alloc();
  const std::span pages{static_cast<std::uint64_t*>(memory), bytes / sizeof(std::uint64_t)};
  if (world.rank() == 0) {
    std::ranges::copy(pattern(bytes, seed), pages.begin());
    world.send(1, pages).get();
  } else if (world.rank() == 1) {
    world.receive(0, pages).get();
    expect(pages, bytes, seed);
  }
}

void* map_at(void* place, std::size_t bytes, int flags = MAP_PRIVATE | MAP_ANONYMOUS,
             int file = -1) {
  return ::mmap(place, bytes, PROT_READ | PROT_WRITE, flags | (place != nullptr ? MAP_FIXED : 0),
                file, 0);
}

void remap(const parley::group& world, std::size_t bytes) {
  int seed = 0;
  void* const place = map_at(nullptr, bytes);
  const std::vector<std::function<void()>> changes{
      [] {},
      [&] { map_at(place, bytes); },
      [&] { ::madvise(place, bytes, MADV_DONTNEED); },
      [&] { ::syscall(SYS_madvise, place, bytes / 2, MADV_DONTNEED); },
      [&] { ::mremap(map_at(nullptr, bytes), bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place); },
      [&] { std::thread(map_at, place, bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1).join(); }};
  for (const auto& change : changes) {
    change();
    pass(world, place, bytes, ++seed);
  }

  // The kernel does not report this one.
  const int segment = ::shmget(IPC_PRIVATE, bytes, 0600);
  pass(world, ::shmat(segment, place, SHM_REMAP), bytes, ++seed);
  ::shmctl(segment, IPC_RMID, nullptr);

  // A file's pages go without any call on their mapping.
  const int file = ::memfd_create("transfer", 0);
  map_at(place, bytes, MAP_SHARED, file);
  for (int round = 0; round < 2; ++round) {
    if (::ftruncate(file, 0) != 0 || ::ftruncate(file, static_cast<off_t>(bytes)) != 0)
      throw std::bad_alloc();
    pass(world, place, bytes, ++seed);
  }
  ::munmap(place, bytes);

  ::mallopt(M_MMAP_THRESHOLD, 4096);  // NOLINT(concurrency-mt-unsafe): so that each `free` unmaps
  for (int round = 0; round < 3; ++round)
    pass(world, words(bytes / sizeof(std::uint64_t)).data(), bytes, ++seed);

  // So large a block gives its pages back at once.
  for (int round = 0; round < 2; ++round) {
    parley::allocator<std::byte> arena;
    const std::size_t size = parley::detail::arena::most_kept() + bytes;
    std::byte* const block = arena.allocate(size);
    pass(world, block, bytes, ++seed);
    if (round == 0 && ::madvise(block + bytes / 4, bytes / 4, MADV_REMOVE) == 0)
      pass(world, block, bytes, ++seed);
    arena.deallocate(block, size);
  }

  // Memory that cannot be written is sent all the same.
  void* const constant = map_at(nullptr, bytes);
  if (world.rank() != 0) return pass(world, constant, bytes, 0);
  std::ranges::copy(pattern(bytes, 0), static_cast<std::uint64_t*>(constant));
  ::mprotect(constant, bytes, PROT_READ);
  world.send(1, std::span{static_cast<const std::byte*>(constant), bytes}).get();
}

/// Each of the buffers makes one round trip.
void bounce(const parley::group& world, std::size_t bytes, std::uint64_t* start,
            std::size_t stride) {
  for (int round = 0; round < round_trips; ++round, start += stride) {
    pass(world, start, bytes, round);
    const std::span buffer{start, bytes / sizeof(std::uint64_t)};
    if (world.rank() == 1) world.send(0, buffer).get();
    if (world.rank() != 0) continue;
    std::ranges::fill(buffer, 0);
    world.receive(1, buffer).get();
    expect(buffer, bytes, round);
  }
}

void with_pauses(const parley::group& world, std::size_t bytes) {
  words buffer(bytes / sizeof(std::uint64_t));
  for (int round = 0; round < round_trips; ++round) {
    world.barrier().get();
    std::this_thread::sleep_for(4ms);
    pass(world, buffer.data(), bytes, round);
  }
}

// Both ranks draw the same sizes. Sends run ahead, so that many are under way when a link fails.
void mixed(const parley::group& world, std::size_t total) {
  std::minstd_rand sizes(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const int other = 1 - world.rank();
  for (std::size_t sent = 0; sent < total;) {
    std::vector<std::size_t> batch(24);
    std::vector<parley::future<void>> sends;
    for (std::size_t& bytes : batch) {
      bytes = (sizes() % 8 + 1) << (sizes() % 15 + 3);
      sends.push_back(world.send(other, pattern(bytes, static_cast<int>(bytes))));
      sent += bytes;
    }
    for (const std::size_t bytes : batch)
      expect(world.receive<words>(other).get().data, bytes, static_cast<int>(bytes));
    for (auto& send : sends) send.get();
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument("usage: transfer MODE BYTES");
  const std::string mode = arguments[1];
  const std::size_t bytes = std::stoul(arguments[2]);
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  if (mode == "all") {
    all(world, bytes);
  } else if (mode == "one" || mode == "ignored") {
    one(world, bytes, mode == "one");
  } else if (mode == "flood") {
    flood(world, bytes);
  } else if (mode == "remap") {
    remap(world, bytes);
  } else if (mode == "bounce") {
    bounce(world, bytes, words(bytes / sizeof(std::uint64_t)).data(), 0);
  } else if (mode == "slices") {
    const std::size_t stride = bytes / sizeof(std::uint64_t);
    bounce(world, bytes, runtime.allocate<std::uint64_t>(stride * round_trips).data(), stride);
  } else if (mode == "paused") {
    with_pauses(world, bytes);
  } else if (mode == "mixed") {
    mixed(world, bytes);
  } else {
    throw std::invalid_argument("unknown mode " + mode);
  }
  world.barrier().get();
  if (world.rank() == 0) std::cout << "ok\n";
} catch (const parley::error&) {
  return 1;  // the runtime has said why
} catch (const std::exception& fault) {
  std::cerr << "transfer: " << fault.what() << '\n';
  return 2;
}
