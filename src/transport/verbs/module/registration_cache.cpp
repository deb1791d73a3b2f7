#include "transport/verbs/module/registration_cache.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "platform/arena.hpp"

namespace parley::detail::verbs {
namespace {

constexpr std::size_t most_entries = 4096;

// A buffer is looked for in so many entries that start before it.
constexpr int entries_searched = 8;

// Pinning a block gives it all its pages, which takes a second for each few GiB.
constexpr std::size_t largest_block_pinned_whole = std::size_t{1} << 30U;

constexpr unsigned access_for_all_uses = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ;

// It orders nothing, and two caches may pass the limit by one entry each.
constinit std::atomic<std::size_t> cached_by_process{0};

address_range pages_of(bytes_view memory) {
  const auto start = std::bit_cast<std::uintptr_t>(memory.data());
  return {start / size_of_page() * size_of_page(), in_whole_pages(start + memory.size())};
}

}  // namespace

// Before Linux 5.12 a forked child lacks the pages that are pinned, and they may be in its heap.
bool registration_cache::keeps_ordinary_memory() {
  return ibv_is_fork_initialized() == IBV_FORK_UNNEEDED && memory_watch::sees_ordinary_memory();
}

registration_cache::registration_cache(const open_port& port, std::size_t limit)
    : port_(port), limit_(std::min(limit, locked_memory_limit() / 2)) {
  if (limit_ != 0) watch_.emplace();
}

handle<ibv_mr> registration_cache::pin(bytes_view memory, unsigned access) {
  if (handle<ibv_mr> region = port_.pin(memory, access); region || errno != ENOMEM) return region;
  const std::scoped_lock lock(mutex_);
  forget({0, UINTPTR_MAX});
  return port_.pin(memory, access);
}

registration registration_cache::find_or_pin(bytes_view memory, bool is_written) {
  const std::scoped_lock lock(mutex_);
  if (watch_ && watch_->is_settled()) {
    catch_up();
    const address_range pages = pages_of(memory);
    if (registration known = find(pages)) return known;
    if (registration added = add(memory, pages)) return added;
  }
  // A page that is not writable is replaced if it is ever written, so it is pinned only for now.
  return pin(memory, (is_written ? access_for_all_uses : unsigned{IBV_ACCESS_REMOTE_READ}) |
                         port_.relaxed());
}

registration registration_cache::find(address_range pages) {
  auto each = entries_.upper_bound(pages.start);
  for (int tried = 0; tried < entries_searched && each != entries_.begin(); ++tried) {
    entry& known = (--each)->second;
    if (!known.pages.contains(pages)) continue;
    known.last_use = ++uses_;
    return known.region;
  }
  return nullptr;
}

registration registration_cache::add(bytes_view memory, address_range pages) {
  const bytes_view block = arena::block_of(memory);
  if (!block.empty() && block.size() <= std::min(limit_ / 2, largest_block_pinned_whole)) {
    pages = pages_of(block);
  }
  if (pages.size() > limit_) return nullptr;
  if (block.empty() && !(keeps_ordinary_ && watch_->add(pages))) return nullptr;

  if (const auto shorter = entries_.find(pages.start); shorter != entries_.end()) erase(shorter);
  while (entries_.size() == most_entries ||
         cached_by_process.load(std::memory_order_relaxed) + pages.size() > limit_) {
    if (entries_.empty()) return nullptr;
    erase(std::ranges::min_element(entries_, {},
                                   [](const auto& each) { return each.second.last_use; }));
  }
  registration region = pin({std::bit_cast<const std::byte*>(pages.start), pages.size()},
                            access_for_all_uses | port_.relaxed());
  if (!region) return nullptr;
  entries_[pages.start] = {pages, region, ++uses_};
  longest_ = std::max(longest_, pages.size());
  cached_by_process.fetch_add(pages.size(), std::memory_order_relaxed);
  return region;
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

}  // namespace parley::detail::verbs
