#include "platform/registration_cache.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "platform/arena.hpp"
#include "platform/rdma_ports.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t most_entries = 4096;

// A buffer is looked for in so many entries that start before it.
constexpr int entries_searched = 8;

// Pinning a block gives it all its pages, which takes a second for each few GiB.
constexpr std::size_t largest_block_pinned_whole = std::size_t{1} << 30U;

// It orders nothing, and two caches may pass the limit by one entry each.
constinit std::atomic<std::size_t> cached_by_process{0};

address_range pages_of(bytes_view memory) {
  const auto start = std::bit_cast<std::uintptr_t>(memory.data());
  return {start / size_of_page() * size_of_page(), in_whole_pages(start + memory.size())};
}

}  // namespace

// Before Linux 5.12 a forked child lacks the pages that are pinned, and they may be in its heap.
bool registration_cache::keeps_ordinary_memory() {
  static const bool keeps = [] {
    utsname system{};
    ::uname(&system);
    return ::strverscmp(system.release, "5.12") >= 0 && memory_watch::sees_ordinary_memory();
  }();
  return keeps;
}

registration_cache::registration_cache(std::size_t limit, registrar enter)
    : limit_(std::min(limit, locked_memory_limit() / 2)), enter_(std::move(enter)) {
  if (limit_ != 0) watch_.emplace();
}

registration_cache::registration registration_cache::find_or_add(bytes_view memory) {
  const std::scoped_lock lock(mutex_);
  if (!watch_ || !watch_->is_settled()) return {};
  catch_up();
  const address_range pages = pages_of(memory);
  entry* known = find(pages);
  if (known != nullptr && known->is_watched && !watch_->still_holds(pages)) {
    forget(std::exchange(known, nullptr)->pages);
  }
  if (known == nullptr) known = add(memory, pages);
  if (known == nullptr) return {};
  known->last_use = ++uses_;
  return {known->region, std::bit_cast<const std::byte*>(known->pages.start)};
}

registration_cache::entry* registration_cache::find(address_range pages) {
  auto each = entries_.upper_bound(pages.start);
  for (int tried = 0; tried < entries_searched && each != entries_.begin(); ++tried) {
    if ((--each)->second.pages.contains(pages)) return &each->second;
  }
  return nullptr;
}

registration_cache::entry* registration_cache::add(bytes_view memory, address_range pages) {
  const bytes_view block = arena::block_of(memory);
  if (!block.empty() && block.size() <= std::min(limit_ / 2, largest_block_pinned_whole)) {
    pages = pages_of(block);
  }
  if (pages.size() > limit_ || (block.empty() && !keeps_ordinary_memory())) return nullptr;
  const bool is_watched = watch_->add(pages, !block.empty());
  if (!is_watched && block.empty()) return nullptr;

  if (const auto shorter = entries_.find(pages.start); shorter != entries_.end()) erase(shorter);
  while (entries_.size() == most_entries ||
         cached_by_process.load(std::memory_order_relaxed) + pages.size() > limit_) {
    if (entries_.empty()) return nullptr;
    erase(std::ranges::min_element(entries_, {},
                                   [](const auto& each) { return each.second.last_use; }));
  }
  // A page that cannot be written fails here, as it must: it is replaced if it is ever written.
  std::shared_ptr<void> region =
      enter_({std::bit_cast<const std::byte*>(pages.start), pages.size()});
  if (!region) return nullptr;
  longest_ = std::max(longest_, pages.size());
  cached_by_process.fetch_add(pages.size(), std::memory_order_relaxed);
  return &(entries_[pages.start] = {pages, std::move(region), is_watched, 0});
}

void registration_cache::clear() {
  const std::scoped_lock lock(mutex_);
  forget({0, UINTPTR_MAX});
}

void registration_cache::drop_stale() {
  const std::scoped_lock lock(mutex_);
  catch_up();
}

void registration_cache::catch_up() {
  for (const address_range changed : watch_->take_changes()) forget(changed);
}

void registration_cache::forget(address_range changed) {
  auto each = entries_.lower_bound(changed.start - std::min(changed.start, longest_));
  while (each != entries_.end() && each->first < changed.end) {
    each = each->second.pages.overlaps(changed) ? erase(each) : std::next(each);
  }
}

registration_cache::entry_map::iterator registration_cache::erase(entry_map::iterator unwanted) {
  cached_by_process.fetch_sub(unwanted->second.pages.size(), std::memory_order_relaxed);
  return entries_.erase(unwanted);
}

}  // namespace parley::detail
