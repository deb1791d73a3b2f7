#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "parley/detail/runnable.hpp"

namespace parley::detail {

/// Chase and Lev's deque: its owner pushes and pops at the bottom, and any thread steals at the
/// top.
class work_deque {
 public:
  work_deque() { grow(0, 0); }

  /// From another thread than the owner's it is only a hint.
  [[nodiscard]] std::int64_t size() const noexcept {
    return bottom_.load(std::memory_order_relaxed) - top_.load(std::memory_order_relaxed);
  }

  void push(runnable& task) {
    const std::int64_t bottom = bottom_.load(std::memory_order_relaxed);
    // Acquiring proves that the thieves have read the cell that is about to be reused.
    const std::int64_t top = top_.load(std::memory_order_acquire);
    ring* cells = ring_.load(std::memory_order_relaxed);
    if (bottom - top > cells->mask) [[unlikely]] {
      cells = grow(top, bottom);
    }
    cells->at(bottom).store(&task, std::memory_order_relaxed);
    bottom_.store(bottom + 1, std::memory_order_release);  // shows a thief the task
  }

  // The store of `bottom_` here and the loads of both ends in `steal` are sequentially consistent,
  // so at least one side sees that the other wants the last task, and `top_` decides.
  runnable* pop() noexcept {
    const std::int64_t bottom = bottom_.load(std::memory_order_relaxed) - 1;
    bottom_.store(bottom);
    std::int64_t top = top_.load();
    runnable* const task =
        ring_.load(std::memory_order_relaxed)->at(bottom).load(std::memory_order_relaxed);
    if (top < bottom) return task;
    const bool has_won = top == bottom && top_.compare_exchange_strong(top, top + 1);
    bottom_.store(bottom + 1, std::memory_order_release);
    return has_won ? task : nullptr;
  }

  /// For a deque that is not empty, and from which nobody ever steals.
  runnable* pop_alone() noexcept {
    const std::int64_t bottom = bottom_.load(std::memory_order_relaxed) - 1;
    bottom_.store(bottom, std::memory_order_relaxed);
    return ring_.load(std::memory_order_relaxed)->at(bottom).load(std::memory_order_relaxed);
  }

  /// Null if it is empty, or another thread was faster.
  runnable* steal() noexcept {
    std::int64_t top = top_.load();
    if (top >= bottom_.load()) return nullptr;
    runnable* const task =
        ring_.load(std::memory_order_acquire)->at(top).load(std::memory_order_relaxed);
    return top_.compare_exchange_strong(top, top + 1) ? task : nullptr;
  }

 private:
  struct ring {
    explicit ring(std::int64_t size) : mask(size - 1), cells(static_cast<std::size_t>(size)) {}
    std::atomic<runnable*>& at(std::int64_t index) noexcept {
      return cells[static_cast<std::size_t>(index & mask)];
    }

    std::int64_t mask;
    std::vector<std::atomic<runnable*>> cells;
  };

  // A thief may still read an old ring, so all are kept. Together they are smaller than the newest.
  [[gnu::noinline]] ring* grow(std::int64_t top, std::int64_t bottom) {
    ring* const old = ring_.load(std::memory_order_relaxed);
    ring& made = *rings_.emplace_back(std::make_unique<ring>(old ? 2 * (old->mask + 1) : 64));
    for (std::int64_t index = top; old != nullptr && index < bottom; ++index) {
      made.at(index).store(old->at(index).load(std::memory_order_relaxed),
                           std::memory_order_relaxed);
    }
    ring_.store(&made, std::memory_order_release);
    return &made;
  }

  alignas(64) std::atomic<std::int64_t> top_{0};
  std::atomic<std::int64_t> bottom_{0};
  std::atomic<ring*> ring_{nullptr};
  std::vector<std::unique_ptr<ring>> rings_;
};

}  // namespace parley::detail
