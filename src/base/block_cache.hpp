#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

// What lies behind `pooled`, for the few paths on which its calls would show.
namespace parley::detail::block_cache {

// Small blocks are sends and short messages, middling ones receives, and large ones collectives and
// their coroutines.
inline constexpr std::array<std::size_t, 3> sizes{128, 192, 640};

struct free_block {
  free_block* next;
};

// Trivial and initial-exec, so that reaching it is one instruction. A block may be freed on another
// thread than the one that allocated it; `room` bounds what piles up there.
struct free_list {
  free_block* first;
  int room;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local std::array<free_list, 3> lists;

void* allocate_new(std::size_t size);

constexpr std::size_t class_of(std::size_t size) noexcept {
  return size <= sizes[0] ? 0 : size <= sizes[1] ? 1 : 2;
}

/// Whether `take` would call nothing.
inline bool has_one(std::size_t size) noexcept { return lists[class_of(size)].first != nullptr; }

inline void* take(std::size_t size) {
  if (size > sizes.back()) return ::operator new(size);
  free_list& list = lists[class_of(size)];
  if (list.first == nullptr) return allocate_new(sizes[class_of(size)]);
  ++list.room;
  return std::exchange(list.first, list.first->next);
}

inline void give_back(void* block, std::size_t size) noexcept {
  free_list& list = lists[class_of(size)];
  if (size > sizes.back() || list.room == 0) return ::operator delete(block);
  --list.room;
  list.first = new (block) free_block{list.first};
}

}  // namespace parley::detail::block_cache
