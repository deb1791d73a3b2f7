#include <new>
#include <utility>

#include "parley/detail/operation.hpp"

namespace parley::detail {
namespace {

// The address sanitizer can only catch a stale operation if its memory is really freed.
#if defined(__SANITIZE_ADDRESS__)
constexpr int cache_limit = 0;
#else
constexpr int cache_limit = 4096;
#endif
constexpr std::size_t block_size = 128;

struct free_block {
  free_block* next;
};

// Trivial and initial-exec, so that reaching it is one instruction. A block may be freed on another
// thread than the one that allocated it; `room` bounds what piles up there.
struct block_cache {
  free_block* first;
  int room;
  bool opened;
};
[[gnu::tls_model("initial-exec")]] thread_local block_cache cache{};

struct cache_keeper {
  cache_keeper() noexcept { cache = {.room = cache_limit, .opened = true}; }
  ~cache_keeper() {
    while (cache.first != nullptr) ::operator delete(std::exchange(cache.first, cache.first->next));
    cache.room = 0;
  }
};

[[gnu::noinline]] void* allocate_block() {
  if (!cache.opened) {
    thread_local const cache_keeper keeper;
  }
  return ::operator new(block_size);
}

}  // namespace

void* pooled::operator new(std::size_t size) {  // NOLINT(misc-new-delete-overloads)
  if (size > block_size) return ::operator new(size);
  if (cache.first == nullptr) return allocate_block();
  ++cache.room;
  return std::exchange(cache.first, cache.first->next);
}

void pooled::operator delete(void* block, std::size_t size) noexcept {
  if (size > block_size || cache.room == 0) return ::operator delete(block);
  --cache.room;
  cache.first = new (block) free_block{cache.first};
}

}  // namespace parley::detail
