#include "parley/allocator.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>

#include "platform/arena.hpp"
#include "support/catch.hpp"
#include "transport/shm/peer_memory.hpp"

namespace parley::detail::allocator_tests {

TEST_CASE("allocated blocks never overlap, and the room of freed ones joins again") {
  const std::size_t most = memory_of_this_host() / 8 * 7;
  std::mt19937 random(1);
  std::vector<allocated<unsigned char>> blocks(20);
  for (int round = 0; round < 300; ++round) {
    const auto index = static_cast<unsigned char>(random() % blocks.size());
    auto& block = blocks[index];
    REQUIRE(block == allocated<unsigned char>(block.size(), index));
    block = allocated<unsigned char>(random() % 50'000, index);
  }
  std::byte* const half = arena::take(most / 2);
  blocks.emplace_back(2'000'000);
  REQUIRE(arena::take(most) == nullptr);
  REQUIRE(arena::give_back(half, most / 2));
  blocks.clear();
  std::byte* const whole = arena::take(most);
  REQUIRE(whole != nullptr);
  arena::give_back(whole, most);
}

TEST_CASE("a peer reaches allocated memory through its file, and nothing beyond that") {
  const allocated<int> earlier(10'000);
  allocated<int> block(1'500'000);  // in several of the pieces that a peer maps
  std::iota(block.begin(), block.end(), 0);
  const remote_memory where{std::bit_cast<std::uintptr_t>(block.data()),
                            arena::key_of(std::as_bytes(std::span(block)))};
  REQUIRE(where.key != 0);
  shm::peer_memory peer;  // with no process, so that only the file can serve
  peer.take_arena(descriptor(::dup(arena::file().get())));
  std::vector<int> copy(block.size());
  const writable_bytes into = std::as_writable_bytes(std::span(copy));
  REQUIRE(peer.read(into, where) == 0);
  REQUIRE(std::ranges::equal(copy, block));
  std::ranges::reverse(copy);
  REQUIRE(peer.write(where, into) == 0);
  REQUIRE(std::ranges::equal(copy, block));
  REQUIRE(arena::key_of(into) == 0);
  REQUIRE(peer.read(into, {where.address + memory_of_this_host(), where.key}) != 0);
}

TEST_CASE("a forked child that frees or allocates leaves its parent's blocks alone") {
  allocated<int> block(10'000, 7);
  const pid_t child = ::fork();
  if (child == 0) {
    allocated<int>().swap(block);
    const allocated<int> other(10'000, 8);
    ::_exit(arena::key_of(std::as_bytes(std::span(other))) == 0 ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  REQUIRE(status == 0);
  REQUIRE(std::ranges::count(block, 7) == 10'000);
}

}  // namespace parley::detail::allocator_tests
