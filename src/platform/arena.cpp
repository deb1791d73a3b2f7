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
#include <set>

#include "base/fork_private.hpp"
#include "base/free_ranges.hpp"
#include "base/limits.hpp"
#include "parley/allocator.hpp"

namespace parley::detail {
namespace arena {
namespace {

// Blocks of up to a quarter of this share extents, since a process has only so many mappings.
constexpr std::size_t common_extent_size = std::size_t{4} << 20U;

/// A mapped part of the file.
struct extent {
  extent(const descriptor& from, std::size_t start, std::size_t size)
      : offset(start), mapping(from, start, size), room(size) {
    mapping.keep_out_of_core_dumps();
  }

  [[nodiscard]] std::byte* start() const noexcept { return mapping.bytes().data(); }

  std::size_t offset;
  shared_mapping mapping;
  private_after_fork copied{mapping.bytes()};
  free_ranges room;
};

struct store {
  // A larger file would raise SIGXFSZ.
  std::size_t size =
      std::min(memory_of_this_host(), soft_limit(RLIMIT_FSIZE)) / size_of_page() * size_of_page();
  descriptor file = make_shared_file(size);
  free_ranges room{size};
  std::map<const std::byte*, std::unique_ptr<extent>, std::greater<>> extents;  // by their starts
  std::set<extent*> common;  // those of them that blocks share
  pid_t owner = ::getpid();  // a forked child must neither take nor free its parent's pages

  extent* holding(bytes_view memory) const noexcept {
    const auto found = extents.lower_bound(memory.data());
    if (found == extents.end()) return nullptr;
    const std::size_t length = found->second->mapping.bytes().size();
    const std::size_t place =
        std::bit_cast<std::uintptr_t>(memory.data()) - std::bit_cast<std::uintptr_t>(found->first);
    return place < length && memory.size() <= length - place ? found->second.get() : nullptr;
  }

  extent* add(std::size_t bytes) {
    const std::optional<std::size_t> offset = room.take(bytes);
    if (!offset) return nullptr;
    try {
      auto made = std::make_unique<extent>(file, *offset, bytes);
      return extents.emplace(made->start(), std::move(made)).first->second.get();
    } catch (const std::exception&) {
      room.give_back(*offset, bytes);
      throw;
    }
  }

  void remove(extent& empty) {
    room.give_back(empty.offset, empty.mapping.bytes().size());
    common.erase(&empty);
    extents.erase(empty.start());
  }
};

// It guards the store, and is held across a fork. Whoever reads the pointer without it only skips
// the lock for memory that cannot be a block.
std::mutex mutex;
std::atomic<store*> the_store{nullptr};

// Later than the handlers of `private_after_fork`, whose lock is taken inside this one.
[[maybe_unused]] const int held_across_forks =
    ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });

}  // namespace

std::byte* take(std::size_t bytes) noexcept try {
  const std::scoped_lock lock(mutex);
  if (the_store == nullptr) the_store = new store;
  store& own = *the_store;
  if (own.owner != ::getpid() || bytes > own.size) return nullptr;
  bytes = in_whole_pages(bytes);
  const bool shares = bytes <= common_extent_size / 4;
  if (shares) {
    for (extent* each : own.common) {
      if (const auto place = each->room.take(bytes)) return each->start() + *place;
    }
  }
  extent* const added = own.add(shares ? common_extent_size : bytes);
  if (added == nullptr) return nullptr;
  if (shares) own.common.insert(added);
  return added->start() + added->room.take(bytes).value();
} catch (const std::exception&) {
  return nullptr;
}

bool give_back(std::byte* start, std::size_t bytes) noexcept {
  store* const own = the_store;
  if (own == nullptr) return false;
  std::unique_lock lock(mutex);
  extent* const home = own->holding({start, bytes});
  if (home == nullptr) return false;
  bytes = in_whole_pages(bytes);
  lock.unlock();  // this is slow, and the block keeps its extent
  ::madvise(start, bytes, own->owner == ::getpid() ? MADV_REMOVE : MADV_DONTNEED);
  lock.lock();
  home->room.give_back(static_cast<std::size_t>(start - home->start()), bytes);
  const bool is_last_common = own->common.size() == 1 && own->common.contains(home);
  if (home->room.is_all_free() && !is_last_common) own->remove(*home);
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
