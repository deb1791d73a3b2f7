#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// Counts the accesses to windows. One to mapped memory takes no lock, so each thread has counts of
// its own.
namespace parley::detail {

enum class access_kind : std::uint8_t { put, get, combine, exchange, load, compare_and_swap };

/// Only its thread writes it. A reader needs no order.
struct access_count {
  std::atomic<std::uint64_t> accesses;
  std::atomic<std::uint64_t> bytes;
};

/// Puts, gets and atomics.
using access_counts = std::array<access_count, 3>;

[[gnu::tls_model("initial-exec")]] extern constinit thread_local access_counts own_accesses;

/// Has the rank's counters include those of the calling thread.
[[gnu::cold]] void list_own_accesses() noexcept;

[[gnu::always_inline]] inline void count_access(access_kind kind, std::size_t bytes) noexcept {
  constexpr auto relaxed = std::memory_order_relaxed;
  access_count& own = own_accesses[static_cast<std::size_t>(std::min(kind, access_kind::combine))];
  const std::uint64_t before = own.accesses.load(relaxed);
  own.accesses.store(before + 1, relaxed);
  own.bytes.store(own.bytes.load(relaxed) + bytes, relaxed);
  if (before == 0) [[unlikely]] {
    list_own_accesses();
  }
}

}  // namespace parley::detail
