#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "parley/component/descriptor.hpp"

namespace parley::detail {

struct address_range {
  [[nodiscard]] std::size_t size() const noexcept { return end - start; }
  [[nodiscard]] bool overlaps(address_range other) const noexcept {
    return start < other.end && other.start < end;
  }
  [[nodiscard]] bool contains(address_range other) const noexcept {
    return start <= other.start && other.end <= end;
  }

  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
};

/// Tells a registration cache which addresses have lost their pages: by `munmap`, `mremap`,
/// `madvise`, `brk`, a mapping on top, or the arena. One thread at a time uses it.
///
/// The kernel reports these through a `userfaultfd`, whoever makes the call, and holds the caller
/// until a thread of Parley's has taken the report. The caches of UCX and libfabric patch the C
/// library instead. In UCX 1.13 that misses direct system calls and `MADV_DONTNEED_LOCKED`, and
/// breaks `MREMAP_FIXED`. libfabric's misses that too, and a file's truncation.
class memory_watch {
 public:
  /// Whether the kernel lets this process watch any memory but the arena's.
  static bool sees_ordinary_memory();

  /// For the arena, before it uses those addresses again. Any thread may call it.
  static void note_change(address_range changed) noexcept;

  /// Throws `std::system_error`.
  memory_watch();
  memory_watch(const memory_watch&) = delete;
  memory_watch& operator=(const memory_watch&) = delete;
  ~memory_watch();

  /// Watches whole pages, or returns false. A file's pages can go without a report, so it takes
  /// only private, anonymous memory, and from Linux 5.19 on the arena's.
  bool add(address_range pages, bool is_in_arena = false);

  /// Whether both ends of pages that were added and pinned are still there. `shmat` can replace a
  /// mapping without a report.
  bool still_holds(address_range pages);

  /// False while another thread has changed some memory, and its report has yet to come. After
  /// true, `take_changes` has all changes that preceded this call.
  [[nodiscard]] bool is_settled() const noexcept;

  /// Those since the last call.
  std::vector<address_range> take_changes();

  /// Has an edge after each change. Nobody reads it.
  [[nodiscard]] int bell() const noexcept { return bell_.get(); }

 private:
  descriptor bell_;
  std::uint64_t changes_seen_ = 0;
  std::vector<address_range> mappings_;  // that are watched whole
};

}  // namespace parley::detail
