#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "parley/component/bytes.hpp"

namespace parley::detail {

/// Copies past the caches, where the CPU can. `to` starts a cache line, and the rest of its last
/// line may be overwritten. The stores come before all later ones, as ordinary stores do.
void stream_bytes(std::byte* to, bytes_view from) noexcept;

/// Finds out whether the reader of what this thread writes shares a cache with it. If not, data
/// reaches it several times sooner through memory than from cache to cache. Schedulers and
/// hypervisors move threads, so the topology cannot tell, and it times a cache miss now and then.
class core_distance {
 public:
  /// Whether to stream data of that size. `progress` lies in a line that the reader writes as it
  /// takes the data.
  template <class Number>
  bool prefers_streaming(std::size_t size, const std::atomic<Number>& progress) noexcept {
    if (size < least_streamed) return false;
    until_next_look_ -= static_cast<std::ptrdiff_t>(size + cost_of_a_packet);
    if (until_next_look_ < 0) [[unlikely]] {
      look_at(progress);
    }
    return is_far_;
  }

 private:
  static constexpr std::size_t least_streamed = 1024;  // less would not pay for its fence
  static constexpr std::ptrdiff_t bytes_between_looks = std::ptrdiff_t{256} << 10U;
  static constexpr std::size_t cost_of_a_packet = 2048;
  static constexpr std::chrono::nanoseconds shortest_far_miss{80};
  static constexpr int looks_to_change = 3;

  // Reading the clock waits for earlier loads. The second interval is the clock's own time.
  template <class Number>
  [[gnu::noinline]] void look_at(const std::atomic<Number>& progress) noexcept {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // or it waits behind this core's misses
    const auto first = std::chrono::steady_clock::now();
    const auto second = std::chrono::steady_clock::now();
    const std::uint64_t seen = progress.load(std::memory_order_relaxed);
    const auto miss = (std::chrono::steady_clock::now() - second) - (second - first);
    const bool has_missed = std::exchange(last_seen_, seen) != seen;
    if (has_missed) doubts_ = (miss >= shortest_far_miss) == is_far_ ? 0 : doubts_ + 1;
    if (doubts_ == looks_to_change) {
      is_far_ = !is_far_;
      doubts_ = 0;
    }
    until_next_look_ = has_missed && doubts_ == 0 ? bytes_between_looks : bytes_between_looks / 16;
  }

  std::ptrdiff_t until_next_look_ = 0;
  std::uint64_t last_seen_ = 0;
  int doubts_ = 0;  // looks in a row that have found otherwise
  bool is_far_ = false;
};

}  // namespace parley::detail
