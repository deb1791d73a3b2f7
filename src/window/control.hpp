#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "platform/peer_arenas.hpp"
#include "window/lock_word.hpp"

// What the ranks of one host share about a window, beside its data. A rank's *place* is its index
// among them.
namespace parley::detail {

/// Some of the memory that a rank has attached to a dynamic window. Only that rank changes it.
class attached_table {
 public:
  /// If there is no room it is left out, and accesses to it ask its owner.
  void add(std::uintptr_t start, std::size_t bytes) noexcept;
  void remove(std::uintptr_t start) noexcept;
  [[nodiscard]] bool covers(std::uintptr_t start, std::size_t bytes) const noexcept;

 private:
  struct range {
    std::atomic<std::uintptr_t> start;
    std::atomic<std::uintptr_t> end;  ///< Zero if it is free.
  };

  std::atomic<std::size_t> used_;
  std::array<range, 32> ranges_;
};

/// One rank's share. It begins as zeros.
struct part_control {
  static constexpr std::size_t apart = 128;  // CPUs prefetch cache lines in pairs

  alignas(apart) std::array<lock_word::storage, 2> locks;  ///< By `lock_kind`.

  /// One more than the place of the rank that has the part's elements to itself, or zero.
  alignas(apart) std::atomic<int> excluder;
  std::atomic<int> waiters;

  /// One more than the place of the part on which this rank runs atomic instructions, or zero.
  alignas(apart) std::atomic<int> updating;

  alignas(apart) arena_address arena;  ///< It does not change once the window is made.
  attached_table attached;
};

/// Keeps each element atomic while a few are changed by atomic instructions, and many by plain
/// ones. It is a lock with many readers, for which those of the first kind write no common line.
///
/// Nobody waits for anything else while inside, so a thread may come with or without its lane. A
/// rank that has ended is passed over. Any thread may use it.
class host_control {
 public:
  /// For a rank that shares nothing.
  host_control();

  /// Borrows the `count` controls at `all`. Any thread calls `has_ended` with a place.
  host_control(part_control* all, int count, int own, std::function<bool(int)> has_ended);

  [[nodiscard]] part_control& at(int place) const noexcept { return all_[place]; }
  [[nodiscard]] int count() const noexcept { return count_; }
  [[nodiscard]] int own() const noexcept { return own_; }

  /// Up to so many atomic instructions cost less than `exclude`, which looks at every rank.
  [[nodiscard]] std::size_t few_elements() const noexcept {
    return 2 + static_cast<std::size_t>(count_) / 8;
  }

  /// Until `leave`, only atomic instructions change that part.
  void enter(int place) const noexcept {
    if (!try_enter(place)) wait_to_enter(place);
  }
  void leave() const noexcept { at(own_).updating.store(0, std::memory_order_release); }

  /// Until `admit`, no other atomic touches that part.
  void exclude(int place) const noexcept;
  void admit(int place) const noexcept { at(place).excluder.store(0, std::memory_order_release); }

 private:
  // Each side writes its word and then reads the other's, all sequentially consistent, so at least
  // one sees the other. Those reads acquire what `leave` and `admit` release.
  [[nodiscard]] bool try_enter(int place) const noexcept {
    int idle = 0;
    if (!at(own_).updating.compare_exchange_strong(idle, place + 1)) return false;
    if (at(place).excluder.load() == 0) return true;
    leave();
    return false;
  }

  void wait_to_enter(int place) const noexcept;

  template <class Attempt>
  void wait_for_turn(part_control& part, Attempt attempt) const noexcept;

  std::unique_ptr<part_control> private_;
  part_control* all_;
  int count_ = 1;
  int own_ = 0;
  std::function<bool(int)> has_ended_;
};

/// What an atomic on one part must go through.
struct exclusion {
  const host_control* control = nullptr;  ///< Null if all atomics are atomic instructions.
  int place = 0;
};

}  // namespace parley::detail
