#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "reactor/lane.hpp"

namespace parley::detail {

/// The lanes of one rank, and what they share. The main lane owns it, and it owns the others, so
/// all end together. Any thread may call it.
///
/// Lanes share nothing while each has a thread of its own. The rest of this keeps a program from
/// hanging when they have not: a thread that waits on one lane runs the user code of all, and polls
/// those that nobody else does.
class alignas(64) lane_set {
 public:
  static constexpr int most_own_lanes = 64;

  /// While lanes need visits, a waiting thread sleeps no longer than this.
  static constexpr duration longest_nap = std::chrono::microseconds{500};

  explicit lane_set(lane& first);
  ~lane_set();

  /// Without a lane. Null if there are too many. Throws `std::system_error`.
  lane* add();

  /// Acquires the lanes that `add` has released.
  [[nodiscard]] std::span<lane* const> all() const noexcept {
    return {lanes_.data(), size_.load(std::memory_order_acquire)};
  }
  [[nodiscard]] bool has_several() const noexcept { return all().size() > 1; }

  /// In a forked child, so that no wait helps another lane.
  void forget_others() noexcept { size_ = 1; }

  /// Without a lane, once no lane is polled any more. Says whether there was anything.
  bool deliver_all();

  // Progress.

  /// Without a lane.
  void set_background(bool is_running);
  [[nodiscard]] bool needs_visits() const noexcept {
    return has_several() && !has_background_.load(std::memory_order_relaxed);
  }

  /// For a thread that waits on `own`, without a lane. Returns the amount of work done.
  int help_others(const lane& own, lane::user_code continuations);

  // User code that is placed on the application runs one at a time, whatever its lane.

  [[nodiscard]] bool take_turn() noexcept { return !is_turn_taken_.exchange(true); }
  void end_turn(const lane& held) noexcept;

  /// Whether a thread could run some now.
  [[nodiscard]] bool has_user_code() const noexcept;

  /// `held` has some. Wakes the threads that sleep on other lanes, and would run it.
  void announce_user_code(const lane& held) noexcept;

  /// Whether a thread of the application has been ready to run user code since the last call.
  [[nodiscard]] bool has_been_serving() noexcept;

  // The ranks that are lost, and how many of those the program has been told of. All ranks learn of
  // losses in one order, so these counts compare between ranks.

  void note_loss() noexcept { ++losses_; }
  void note_losses_seen() noexcept { losses_seen_ = losses_.load(); }
  [[nodiscard]] int losses_seen() const noexcept { return losses_seen_; }
  [[nodiscard]] bool has_new_losses() const noexcept { return losses_seen_ != losses_; }

  /// Lives while a thread sleeps, or is about to.
  class sleeper {
   public:
    sleeper(const lane& home, bool runs_code) noexcept
        : count_(home.siblings().sleepers_[static_cast<std::size_t>(home.number())]),
          weight_(runs_code ? 1 : 0) {
      count_ += weight_;
    }
    sleeper(const sleeper&) = delete;
    sleeper& operator=(const sleeper&) = delete;
    ~sleeper() { count_ -= weight_; }

   private:
    std::atomic<int>& count_;
    int weight_;
  };

 private:
  static constexpr std::size_t capacity = most_own_lanes + 1;

  int visit_others(const lane& own);

  // An entry is written once, before `size_` covers it.
  std::atomic<std::size_t> size_{1};
  std::atomic<bool> has_background_{false};
  std::array<lane*, capacity> lanes_{};
  std::mutex growing_;  // guards `owned_`; it is taken before the main lane
  std::vector<std::unique_ptr<lane>> owned_;

  alignas(64) std::atomic<bool> is_turn_taken_{false};
  std::atomic<clock::time_point> next_visit_{};
  std::array<std::atomic<int>, capacity> sleepers_{};
  std::array<std::atomic<std::uint64_t>, capacity> polls_at_last_look_{};
  std::atomic<int> losses_{0};
  std::atomic<int> losses_seen_{0};
};

}  // namespace parley::detail
