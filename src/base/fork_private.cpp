// The parent copies the pages into a file just before the fork, and the child maps that in their
// place. A file takes no address space, of which a limit may have left none.
#include "base/fork_private.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "base/limits.hpp"
#include "base/shared_file.hpp"

namespace parley::detail {
namespace {

std::mutex private_ranges_mutex;  // held across a fork, and guards `snapshot` too
std::map<std::byte*, std::size_t> private_ranges;
unsigned forks_behind = 0;  // written only in a child, before that has a second thread
descriptor snapshot;        // has the ranges one after the other

bool is_anything_swapped() noexcept {
  struct sysinfo facts {};
  return ::sysinfo(&facts) != 0 || facts.freeswap != facts.totalswap;
}

void write_snapshot(bytes_view from, std::size_t offset) {
  while (!from.empty()) {
    const auto write = [&] {
      return ::pwrite(snapshot.get(), from.data(), from.size(), static_cast<off_t>(offset));
    };
    const auto written = static_cast<std::size_t>(checked(uninterrupted(write), "pwrite"));
    from = from.subspan(written);
    offset += written;
  }
}

// Reading a page that was never touched would allocate it. Without swap, those are the absent ones.
void copy_touched_pages(writable_bytes range, std::size_t offset) {
  const std::size_t page = size_of_page();
  std::array<unsigned char, 4096> flags{};
  const auto is_present = [](unsigned char flag) { return (flag & 1U) != 0; };
  for (std::size_t done = 0; done < range.size(); done += flags.size() * page) {
    const auto part = range.subspan(done, std::min(flags.size() * page, range.size() - done));
    const std::span pages = std::span(flags).first(part.size() / page);
    if (::mincore(part.data(), part.size(), flags.data()) != 0 || is_anything_swapped()) {
      std::ranges::fill(pages, 1);
    }
    for (auto end = pages.begin(); end != pages.end();) {
      const auto first = std::find_if(end, pages.end(), is_present);
      end = std::find_if_not(first, pages.end(), is_present);
      const std::size_t start = static_cast<std::size_t>(first - pages.begin()) * page;
      write_snapshot(part.subspan(start, static_cast<std::size_t>(end - first) * page),
                     offset + done + start);
    }
  }
}

void take_snapshot() noexcept try {
  private_ranges_mutex.lock();
  std::size_t total = 0;
  for (const auto& [start, size] : private_ranges) total += size;
  if (total == 0 || total > soft_limit(RLIMIT_FSIZE)) return;
  snapshot = make_shared_file(total);
  std::size_t offset = 0;
  for (const auto& [start, size] : private_ranges) {
    copy_touched_pages({start, size}, offset);
    offset += size;
  }
} catch (const std::exception&) {
  snapshot.close();
}

void drop_snapshot() noexcept {
  snapshot.close();
  private_ranges_mutex.unlock();
}

void map_snapshot() noexcept {
  std::size_t offset = 0;
  for (const auto& [start, size] : private_ranges) {
    if (::mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
               snapshot.get(), static_cast<off_t>(offset)) == MAP_FAILED) {
      ::mprotect(start, size, PROT_NONE);
    }
    offset += size;
  }
  ++forks_behind;
  private_ranges.clear();  // the kernel gives this process's own children their copies
  drop_snapshot();
}

// First of all, so that the copy is taken after all other handlers have taken their locks.
[[gnu::constructor(101)]] void install_snapshots() {
  ::pthread_atfork(take_snapshot, drop_snapshot, map_snapshot);
}

}  // namespace

private_after_fork::private_after_fork(writable_bytes mapped)
    : start_(mapped.data()), generation_(forks_behind) {
  const std::scoped_lock lock(private_ranges_mutex);
  private_ranges.emplace(start_, in_whole_pages(mapped.size()));
}

bool private_after_fork::is_shared() const noexcept { return generation_ == forks_behind; }

private_after_fork::~private_after_fork() {
  const std::scoped_lock lock(private_ranges_mutex);
  private_ranges.erase(start_);
}

}  // namespace parley::detail
