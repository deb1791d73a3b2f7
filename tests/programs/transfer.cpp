// Moves data in one pattern, checks every byte, and prints `ok` on rank 0.
//
//   transfer all BYTES       every rank sends to every other, all at once
//   transfer one BYTES       rank 0 sends to rank 1
//   transfer flood BYTES     every other rank sends 300 messages to rank 0, which starts late
//   transfer remap BYTES     as `one`, three times, from and to fresh pages at the same addresses
//   transfer ignored BYTES   as `one`, but rank 1 only looks at its future, and never waits
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <parley/parley.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using words = std::vector<std::uint64_t>;
using namespace std::chrono_literals;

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

void remap(const parley::group& world, std::size_t bytes) {
  void* place = nullptr;
  for (int round = 0; round < 3; ++round) {
    // Mapping over the old pages unmaps them, and leaves no moment for another thread to get in.
    place = ::mmap(place, bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | (round == 0 ? 0 : MAP_FIXED), -1, 0);
    if (place == MAP_FAILED) throw std::bad_alloc();
    const std::span pages{static_cast<std::uint64_t*>(place), bytes / sizeof(std::uint64_t)};
    if (world.rank() == 0) {
      const words data = pattern(bytes, round);
      std::copy(data.begin(), data.end(), pages.begin());
      ::mprotect(place, bytes, PROT_READ);
      world.send(1, std::span<const std::uint64_t>{pages}).get();
    } else if (world.rank() == 1) {
      world.receive(0, pages).get();
      expect(pages, bytes, round);
    }
  }
  ::munmap(place, bytes);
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
