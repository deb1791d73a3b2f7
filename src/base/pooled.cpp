#include <array>
#include <new>
#include <utility>

#include "parley/detail/operation.hpp"

namespace parley::detail {
namespace {

// The address sanitizer can only catch a stale operation if its memory is really freed.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool keeps_blocks = false;
#elif defined(__has_feature)
constexpr bool keeps_blocks = !__has_feature(address_sanitizer);
#else
constexpr bool keeps_blocks = true;
#endif

// Small blocks are messages' operations, and large ones collectives and their coroutines.
constexpr std::array<std::size_t, 2> block_sizes{128, 640};
constexpr std::array<int, 2> most_blocks{4096, 64};

struct free_block {
  free_block* next;
};

// Trivial and initial-exec, so that reaching it is one instruction. A block may be freed on another
// thread than the one that allocated it; `room` bounds what piles up there.
struct block_cache {
  free_block* first;
  int room;
};
[[gnu::tls_model("initial-exec")]] thread_local std::array<block_cache, 2> caches{};
[[gnu::tls_model("initial-exec")]] thread_local bool has_keeper = false;

struct cache_keeper {
  cache_keeper() noexcept {
    if (keeps_blocks) caches = {{{.room = most_blocks[0]}, {.room = most_blocks[1]}}};
  }
  ~cache_keeper() {
    for (block_cache& each : caches) {
      while (each.first != nullptr) ::operator delete(std::exchange(each.first, each.first->next));
      each.room = 0;
    }
  }
};

[[gnu::noinline]] void* allocate_block(std::size_t size) {
  if (!std::exchange(has_keeper, true)) {
    thread_local const cache_keeper keeper;
  }
  return ::operator new(size);
}

template <std::size_t Class>
void* take_block() {
  block_cache& cache = caches[Class];
  if (cache.first == nullptr) return allocate_block(block_sizes[Class]);
  ++cache.room;
  return std::exchange(cache.first, cache.first->next);
}

void keep_block(block_cache& cache, void* block) noexcept {
  if (cache.room == 0) return ::operator delete(block);
  --cache.room;
  cache.first = new (block) free_block{cache.first};
}

}  // namespace

void* pooled::operator new(std::size_t size) {  // NOLINT(misc-new-delete-overloads)
  if (size <= block_sizes[0]) [[likely]] {
    return take_block<0>();
  }
  return size <= block_sizes[1] ? take_block<1>() : ::operator new(size);
}

void pooled::operator delete(void* block, std::size_t size) noexcept {
  if (size <= block_sizes[0]) [[likely]] {
    return keep_block(caches[0], block);
  }
  size <= block_sizes[1] ? keep_block(caches[1], block) : ::operator delete(block);
}

}  // namespace parley::detail
