#include "window/control.hpp"

#include <sched.h>

#include <algorithm>
#include <thread>

namespace parley::detail {
namespace {

/// Spins at first, then offers the CPU to the rank that it waits for, and at last sleeps.
class back_off {
 public:
  /// Returns true if it has waited so long that the other may have ended.
  bool wait() noexcept {
    if (++rounds_ <= spins) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
      return false;
    }
    if (rounds_ <= spins + yields) {
      ::sched_yield();
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds{100});
    return true;
  }

  [[nodiscard]] bool is_spinning() const noexcept { return rounds_ < spins; }

 private:
  static constexpr std::uint64_t spins = 128;
  static constexpr std::uint64_t yields = 4096;

  std::uint64_t rounds_ = 0;
};

}  // namespace

// A reader learns of a range only through the program's own synchronisation, so these are relaxed.

void attached_table::add(std::uintptr_t start, std::size_t bytes) noexcept {
  const auto free = std::ranges::find_if(ranges_, [](const range& each) { return each.end == 0; });
  if (free == ranges_.end() || bytes == 0) return;
  free->start.store(start, std::memory_order_relaxed);
  free->end.store(start + bytes, std::memory_order_relaxed);
  used_ = std::max<std::size_t>(used_, static_cast<std::size_t>(free - ranges_.begin()) + 1);
}

void attached_table::remove(std::uintptr_t start) noexcept {
  for (range& each : ranges_) {
    if (each.start == start) each.end.store(0, std::memory_order_relaxed);
  }
}

bool attached_table::covers(std::uintptr_t start, std::size_t bytes) const noexcept {
  const std::size_t used = std::min(used_.load(std::memory_order_relaxed), ranges_.size());
  return std::any_of(ranges_.begin(), ranges_.begin() + used, [=](const range& each) {
    const std::uintptr_t end = each.end.load(std::memory_order_relaxed);
    return each.start.load(std::memory_order_relaxed) <= start && start < end &&
           bytes <= end - start;
  });
}

host_control::host_control() : private_(std::make_unique<part_control>()), all_(private_.get()) {}

host_control::host_control(part_control* all, int count, int own,
                           std::function<bool(int)> has_ended)
    : all_(all), count_(count), own_(own), has_ended_(std::move(has_ended)) {}

template <class Attempt>
void host_control::wait_for_turn(part_control& part, Attempt attempt) const noexcept {
  part.waiters.fetch_add(1, std::memory_order_relaxed);
  for (back_off patience;;) {
    int holder = part.excluder.load(std::memory_order_relaxed);
    if (holder == 0 && attempt()) break;
    if (patience.wait() && holder != 0 && holder != own_ + 1 && has_ended_(holder - 1)) {
      part.excluder.compare_exchange_strong(holder, 0);
    }
  }
  part.waiters.fetch_sub(1, std::memory_order_relaxed);
}

void host_control::wait_to_enter(int place) const noexcept {
  wait_for_turn(at(place), [&] { return try_enter(place); });
}

void host_control::exclude(int place) const noexcept {
  part_control& part = at(place);
  const auto take = [&] {
    int free = 0;
    return part.excluder.compare_exchange_strong(free, own_ + 1);
  };
  // The rank that has just left would always be the first back.
  for (back_off patience; part.waiters.load(std::memory_order_relaxed) != 0 &&
                          part.excluder.load(std::memory_order_relaxed) == 0 &&
                          patience.is_spinning();) {
    patience.wait();
  }
  if (!take()) wait_for_turn(part, take);

  for (int other = 0; other < count_; ++other) {
    for (back_off patience; at(other).updating.load() == place + 1;) {
      if (patience.wait() && other != own_ && has_ended_(other)) at(other).updating = 0;
    }
  }
}

}  // namespace parley::detail
