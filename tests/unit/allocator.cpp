#include "parley/allocator.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <random>

#include "core/arena.hpp"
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
  blocks.emplace_back(20'000);
  REQUIRE(arena::take(most) == nullptr);
  REQUIRE(arena::give_back(half, most / 2));
  blocks.clear();
  std::byte* const whole = arena::take(most);
  REQUIRE(whole != nullptr);
  arena::give_back(whole, most);
}

TEST_CASE("a peer reaches allocated memory through its mapping, and nothing beyond that") {
  allocated<int> block(10'000, 7);
  const arena* const own = arena::holding(std::as_bytes(std::span(block)));
  REQUIRE(own != nullptr);
  shm::peer_memory peer;  // with no process, so that only the mapping can serve
  peer.map_arena(own->file(), std::bit_cast<std::uintptr_t>(own->start()));
  int value = 0;
  const writable_bytes into = std::as_writable_bytes(std::span(&value, 1));
  REQUIRE(peer.read(into, std::bit_cast<std::uintptr_t>(&block.back())) == 0);
  REQUIRE(value == 7);
  REQUIRE(peer.read(into, std::bit_cast<std::uintptr_t>(&value)) != 0);
}

TEST_CASE("a forked child that frees or allocates leaves its parent's blocks alone") {
  allocated<int> block(10'000, 7);
  const pid_t child = ::fork();
  if (child == 0) {
    allocated<int>().swap(block);
    const allocated<int> other(10'000, 8);
    ::_exit(arena::holding(std::as_bytes(std::span(other))) == nullptr ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  REQUIRE(status == 0);
  REQUIRE(std::ranges::count(block, 7) == 10'000);
}

}  // namespace parley::detail::allocator_tests
