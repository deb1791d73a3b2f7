#include "platform/arena.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/fork_private.hpp"
#include "base/free_ranges.hpp"
#include "base/limits.hpp"
#include "parley/allocator.hpp"
#include "platform/free_runs.hpp"
#include "platform/memory_watch.hpp"

namespace parley::detail {
namespace arena {
namespace {

// Blocks of up to a quarter of this share extents, since a process has only so many mappings.
constexpr std::size_t common_extent_size = std::size_t{4} << 20U;

// A block reuses only an extent that was made for one within four times its size. Otherwise a small
// block that lives long could pin a large extent.
int tier_for(std::size_t bytes) noexcept {
  int tier = 0;
  for (std::size_t most = common_extent_size / 4; bytes > most; most *= 4) ++tier;
  return tier;
}

/// A mapped part of the file.
struct extent {
  extent(const descriptor& from, std::size_t start, std::size_t size, int level)
      : offset(start), mapping(from, start, size), tier(level) {
    mapping.keep_out_of_core_dumps();
  }

  [[nodiscard]] std::byte* start() const noexcept { return mapping.bytes().data(); }
  [[nodiscard]] std::size_t size() const noexcept { return mapping.bytes().size(); }

  std::size_t offset;
  shared_mapping mapping;
  private_after_fork copied{mapping.bytes()};
  int tier;
  std::size_t occupied = 0;  ///< By blocks, and by runs that may have pages.
};

using run = free_runs<extent>::run;

struct store {
  // A larger file would raise SIGXFSZ.
  std::size_t size =
      std::min(memory_of_this_host(), soft_limit(RLIMIT_FSIZE)) / size_of_page() * size_of_page();
  std::size_t address_space = soft_limit(RLIMIT_AS);
  descriptor file = make_shared_file(size);
  free_ranges room{size};
  std::map<const std::byte*, std::unique_ptr<extent>, std::greater<>> extents;  // by their starts
  std::map<const std::byte*, std::size_t, std::greater<>> blocks;
  free_runs<extent> kept;     // freed, with their pages
  free_runs<extent> vacant;   // without pages
  std::optional<run> latest;  // also freed; the next request is often for the same size
  bool is_inherited = false;  // a forked child must neither take nor free its parent's pages

  extent* holding(bytes_view memory) const noexcept {
    const auto found = extents.lower_bound(memory.data());
    if (found == extents.end()) return nullptr;
    const std::size_t length = found->second->size();
    const std::size_t place =
        std::bit_cast<std::uintptr_t>(memory.data()) - std::bit_cast<std::uintptr_t>(found->first);
    return place < length && memory.size() <= length - place ? found->second.get() : nullptr;
  }

  std::byte* take(std::size_t bytes) {
    if (latest && latest->size == bytes) return std::exchange(latest, std::nullopt)->start;
    keep_latest();
    const int tier = tier_for(bytes);
    if (const auto reused = kept.take(tier, bytes)) return reused->start;
    std::optional<run> fresh = vacant.take(tier, bytes);
    if (!fresh && add_extent(tier == 0 ? common_extent_size : bytes, tier)) {
      fresh = vacant.take(tier, bytes);
    }
    if (!fresh) return nullptr;
    fresh->home->occupied += bytes;
    return fresh->start;
  }

  void keep_latest() {
    if (latest) kept.add(*latest);
    latest.reset();
  }

  bool add_extent(std::size_t bytes, int tier) {
    const std::optional<std::size_t> offset = room.take(bytes);
    if (!offset) return false;
    extent* added = nullptr;
    try {
      auto made = std::make_unique<extent>(file, *offset, bytes, tier);
      added = extents.emplace(made->start(), std::move(made)).first->second.get();
    } catch (const std::exception&) {
      room.give_back(*offset, bytes);
      return false;
    }
    vacant.add({added, added->start(), bytes});
    return true;
  }

  /// Needs no lock: the run is in neither set, and keeps its extent.
  void drop_pages(const run& freed) const noexcept {
    ::madvise(freed.start, freed.size, is_inherited ? MADV_DONTNEED : MADV_REMOVE);
    const auto start = std::bit_cast<std::uintptr_t>(freed.start);
    memory_watch::note_change({start, start + freed.size});
  }

  /// After `drop_pages`.
  void vacate(const run& freed) {
    extent& home = *freed.home;
    vacant.add(freed);
    home.occupied -= freed.size;
    if (home.occupied != 0) return;
    vacant.remove(home.start());
    room.give_back(home.offset, home.size());
    extents.erase(home.start());
  }

  void drop_all_kept() {
    keep_latest();
    while (kept.bytes() != 0) {
      const run oldest = kept.take_oldest();
      drop_pages(oldest);
      vacate(oldest);
    }
  }
};

// It guards the store, and is held across a fork. Whoever reads the pointer without it only skips
// the lock for memory that cannot be a block.
std::mutex mutex;
std::atomic<store*> the_store{nullptr};

// The child would get a copy of what is kept, and has no use for it.
void prepare_fork() noexcept {
  mutex.lock();
  if (store* const own = the_store) own->drop_all_kept();
}

void begin_child() noexcept {
  if (store* const own = the_store) own->is_inherited = true;
  mutex.unlock();
}

// Later than the handlers of `private_after_fork`, whose lock is taken inside this one.
[[maybe_unused]] const int held_across_forks = ::pthread_atfork(
    prepare_fork, [] { mutex.unlock(); }, begin_child);

}  // namespace

// With a rank on each CPU, all together keep at most a sixteenth of the host's memory.
std::size_t most_kept() noexcept {
  static const std::size_t most =
      std::min(memory_of_this_host() / 16 / std::max(std::thread::hardware_concurrency(), 1U),
               std::size_t{256} << 20U);
  return most;
}

std::byte* take(std::size_t bytes) noexcept try {
  const std::scoped_lock lock(mutex);
  if (the_store == nullptr) the_store = new store;
  store& own = *the_store;
  if (own.is_inherited || bytes > own.size) return nullptr;
  bytes = in_whole_pages(bytes);
  std::byte* block = own.take(bytes);
  if (block == nullptr) {
    own.drop_all_kept();  // which frees room in the file, and address space
    block = own.take(bytes);
  }
  if (block != nullptr) own.blocks.emplace(block, bytes);
  return block;
} catch (const std::exception&) {
  return nullptr;
}

bool give_back(std::byte* start, std::size_t bytes) noexcept {
  store* const own = the_store;
  if (own == nullptr) return false;
  std::unique_lock lock(mutex);
  extent* const home = own->holding({start, bytes});
  if (home == nullptr) return false;
  own->blocks.erase(start);
  const auto drop = [&](const run& unwanted) {
    lock.unlock();  // this is slow, and senders need the lock
    own->drop_pages(unwanted);
    lock.lock();
    own->vacate(unwanted);
  };
  const run freed{home, start, in_whole_pages(bytes)};
  // Under a limit, the address space of a kept extent could be what the program needs next.
  const std::size_t most = std::min(most_kept(), own->address_space / 16);
  if (freed.size > most) {
    drop(freed);
    return true;
  }
  own->keep_latest();
  own->latest = freed;
  while (own->kept.bytes() > most - freed.size) drop(own->kept.take_oldest());
  return true;
}

std::uint64_t key_of(bytes_view memory) noexcept {
  const store* const own = the_store;
  if (own == nullptr) return 0;
  const std::scoped_lock lock(mutex);
  const extent* const home = own->holding(memory);
  // A child that starts a runtime of its own has private copies, which are not in the file.
  if (home == nullptr || !home->copied.is_shared()) return 0;
  return home->offset - std::bit_cast<std::uintptr_t>(home->start());
}

bytes_view block_of(bytes_view memory) noexcept {
  const store* const own = the_store;
  if (own == nullptr) return {};
  const std::scoped_lock lock(mutex);
  const auto found = own->blocks.lower_bound(memory.data());
  if (found == own->blocks.end() || own->holding(memory) == nullptr) return {};
  const bytes_view block{found->first, found->second};
  return memory.data() + memory.size() <= block.data() + block.size() ? block : bytes_view{};
}

const descriptor& file() noexcept { return the_store.load()->file; }

}  // namespace arena

// A smaller message is copied through a ring, wherever it lies.
constexpr std::size_t largest_ordinary_block = std::size_t{16} << 10U;

// Where the arena has no room, ordinary memory is the fastest that there is.
void* allocate_sharable(std::size_t bytes, std::size_t alignment) {
  std::byte* const block =
      bytes > largest_ordinary_block && alignment <= size_of_page() ? arena::take(bytes) : nullptr;
  return block != nullptr ? block : ::operator new (bytes, std::align_val_t{alignment});
}

void free_sharable(void* start, std::size_t bytes, std::size_t alignment) noexcept {
  if (bytes <= largest_ordinary_block || !arena::give_back(static_cast<std::byte*>(start), bytes))
    ::operator delete (start, std::align_val_t{alignment});
}

}  // namespace parley::detail
