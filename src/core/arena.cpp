#include "core/arena.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "parley/allocator.hpp"

namespace parley::detail {
namespace {

// A smaller message is copied through a ring, wherever it lies.
constexpr std::size_t largest_ordinary_block = std::size_t{16} << 10U;

std::atomic<arena*> the_arena{nullptr};

std::size_t system_page() noexcept { return static_cast<std::size_t>(::getpagesize()); }

std::size_t in_whole_pages(std::size_t bytes) noexcept {
  return (bytes + system_page() - 1) / system_page() * system_page();
}

std::size_t arena_size() noexcept {
  rlimit files{};  // a larger file would raise SIGXFSZ
  ::getrlimit(RLIMIT_FSIZE, &files);
  return std::min<std::size_t>(memory_of_this_host(), files.rlim_cur) / system_page() *
         system_page();
}

}  // namespace

arena::arena() : file_(make_shared_file(arena_size())), mapping_(file_), owner_(::getpid()) {
  mapping_.keep_out_of_core_dumps();
  gaps_.emplace(start(), mapping_.bytes().size());
}

const arena* arena::holding(bytes_view memory) noexcept {
  const arena* const made = the_arena.load(std::memory_order_acquire);
  if (made == nullptr) return nullptr;
  const auto offset = reinterpret_cast<std::uintptr_t>(memory.data()) -
                      reinterpret_cast<std::uintptr_t>(made->start());
  return offset < made->mapping_.bytes().size() ? made : nullptr;
}

std::byte* arena::take(std::size_t bytes) noexcept try {
  static arena& own = *(the_arena = new arena);
  if (own.owner_ != ::getpid() || bytes > own.mapping_.bytes().size()) return nullptr;
  bytes = in_whole_pages(bytes);
  const std::scoped_lock lock(own.mutex_);
  const auto gap =
      std::ranges::find_if(own.gaps_, [bytes](const auto& each) { return each.second >= bytes; });
  if (gap == own.gaps_.end()) return nullptr;
  std::byte* const block = gap->first + (gap->second -= bytes);
  if (gap->second == 0) own.gaps_.erase(gap);
  return block;
} catch (const std::exception&) {
  return nullptr;
}

bool arena::give_back(std::byte* start, std::size_t bytes) noexcept {
  if (holding({start, bytes}) == nullptr) return false;
  arena& own = *the_arena;
  if (own.owner_ != ::getpid()) return true;
  bytes = in_whole_pages(bytes);
  ::madvise(start, bytes, MADV_REMOVE);
  const std::scoped_lock lock(own.mutex_);
  if (const auto next = own.gaps_.extract(start + bytes)) bytes += next.mapped();
  const auto made = own.gaps_.emplace(start, bytes).first;
  if (made == own.gaps_.begin()) return true;
  if (auto& [earlier, size] = *std::prev(made); earlier + size == start) {
    size += bytes;
    own.gaps_.erase(made);
  }
  return true;
}

// Where there is no arena, as under `ulimit -v`, ordinary memory is the fastest that there is.
void* allocate_sharable(std::size_t bytes, std::size_t alignment) {
  std::byte* const block =
      bytes > largest_ordinary_block && alignment <= system_page() ? arena::take(bytes) : nullptr;
  return block != nullptr ? block : ::operator new (bytes, std::align_val_t{alignment});
}

void free_sharable(void* start, std::size_t bytes, std::size_t alignment) noexcept {
  if (!arena::give_back(static_cast<std::byte*>(start), bytes))
    ::operator delete (start, std::align_val_t{alignment});
}

}  // namespace parley::detail
