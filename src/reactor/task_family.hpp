#pragma once

#include <atomic>
#include <memory>

#include "parley/detail/future_base.hpp"

namespace parley::detail {

/// What a coroutine shares with the coroutines and continuations that it has started. Their futures
/// may lie in its frame, where no `stop_plan` can see them. So it cannot be stopped once one of
/// them has taken an outcome, and they take none once it has been stopped.
class task_family {
 public:
  explicit task_family(const std::shared_ptr<task_family>& outer) noexcept : outer_(outer) {}
  task_family(const task_family&) = delete;
  task_family& operator=(const task_family&) = delete;
  ~task_family();

  /// That of the coroutine that the calling thread is inside, or null.
  static std::shared_ptr<task_family> current();

  /// For a member that is about to take `awaited`, without a lane. If the family has been stopped,
  /// the member leaves it. Returns whether `awaited` was undone for that.
  static bool undo_if_stopped(std::shared_ptr<task_family>& membership,
                              const future_base& awaited) noexcept;

  void note_effect() noexcept;
  [[nodiscard]] bool has_effect() const noexcept { return has_effect_; }
  void stop() noexcept;

 private:
  std::weak_ptr<task_family> outer_;  // or coroutines that each start the next would pile up
  std::atomic<bool> has_effect_{false};
  std::atomic<bool> is_stopped_{false};
};

}  // namespace parley::detail
