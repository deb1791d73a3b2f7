#include "parley/allocator.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>
#include <thread>

#include "platform/arena.hpp"
#include "support/catch.hpp"
#include "transport/shm/peer_memory.hpp"

namespace parley::detail::allocator_tests {
namespace {

std::size_t resident_bytes() {
  struct stat status {};
  REQUIRE(::fstat(arena::file().get(), &status) == 0);
  return static_cast<std::size_t>(status.st_blocks) * 512;
}

long page_faults() {
  rusage used{};
  ::getrusage(RUSAGE_THREAD, &used);
  return used.ru_minflt;
}

/// Has a mark on each of its pages.
class marked_block {
 public:
  marked_block(std::size_t size, unsigned char mark)
      : bytes_(allocator<unsigned char>().allocate(size), size), mark_(mark) {
    for (std::size_t at = 0; at < size; at += size_of_page()) bytes_[at] = mark;
  }
  marked_block(const marked_block&) = delete;
  marked_block& operator=(const marked_block&) = delete;
  ~marked_block() { allocator<unsigned char>().deallocate(bytes_.data(), bytes_.size()); }

  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  [[nodiscard]] bool is_intact() const {
    for (std::size_t at = 0; at < size(); at += size_of_page()) {
      if (bytes_[at] != mark_) return false;
    }
    return true;
  }

 private:
  std::span<unsigned char> bytes_;
  unsigned char mark_;
};

/// From 20 kB to 5 MB, as many in each octave.
std::size_t any_size(std::mt19937& random) { return (20'000 + random() % 20'000) << random() % 8; }

}  // namespace

TEST_CASE("freed blocks of mixed sizes are reused with their pages") {
  std::mt19937 random(2);
  std::array<std::optional<marked_block>, 6> blocks;
  std::size_t pages = 0;
  const auto churn = [&] {
    for (int round = 0; round < 500; ++round) {
      auto& block = blocks[random() % blocks.size()];
      REQUIRE((!block || block->is_intact()));
      block.emplace(any_size(random), static_cast<unsigned char>(round));
      pages += block->size() / size_of_page();
    }
  };
  churn();
  pages = 0;
  const long before = page_faults();
  churn();
  REQUIRE(static_cast<std::size_t>(page_faults() - before) < pages / 20);
}

TEST_CASE("what is kept of freed blocks is bounded, and a fork copies none of it") {
  constexpr std::size_t size = 7'000'000;
  std::vector<std::unique_ptr<marked_block>> blocks;
  while (blocks.size() * size < arena::most_kept() + 2 * size) {
    blocks.push_back(std::make_unique<marked_block>(size, 1));
  }
  REQUIRE(resident_bytes() > arena::most_kept());
  blocks.clear();
  REQUIRE(resident_bytes() <= arena::most_kept());
  REQUIRE(resident_bytes() > arena::most_kept() - 2 * size);

  // One that is too large to keep displaces nothing.
  const std::size_t kept = resident_bytes();
  std::byte* const huge = arena::take(2 * arena::most_kept());
  huge[0] = std::byte{1};
  arena::give_back(huge, 2 * arena::most_kept());
  REQUIRE(resident_bytes() == kept);

  const pid_t child = ::fork();
  if (child == 0) ::_exit(0);
  ::waitpid(child, nullptr, 0);
  REQUIRE(resident_bytes() == 0);
}

TEST_CASE("small blocks that live long do not pin the room of large ones") {
  const std::size_t large = arena::most_kept() / 2;
  std::vector<allocated<char>> lasting;
  std::byte* const first = arena::take(large);
  arena::give_back(first, large);
  for (int round = 0; round < 10; ++round) {
    lasting.emplace_back(20'000);
    std::byte* const again = arena::take(large);
    arena::give_back(again, large);
    REQUIRE(again == first);
  }
}

TEST_CASE("threads that allocate and free at once never share a block") {
  std::atomic<int> damaged{0};
  {
    std::vector<std::jthread> threads;
    for (unsigned char number = 1; number <= 3; ++number) {
      threads.emplace_back([number, &damaged] {
        std::mt19937 random(number);
        for (int round = 0; round < 300; ++round) {
          const marked_block block(any_size(random), number);
          std::this_thread::yield();
          damaged += block.is_intact() ? 0 : 1;
        }
      });
    }
  }
  REQUIRE(damaged == 0);
}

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
