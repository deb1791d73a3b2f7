#include "object/strand.hpp"

namespace parley::detail {

bool strand::claim_turn() noexcept {
  if (queue_.empty() || scheduled_ || is_paused_ || entering_ != 0 ||
      (state_.load(std::memory_order_relaxed) & occupied) != 0) {
    return false;
  }
  scheduled_ = shared_from_this();
  return true;
}

bool strand::add(runnable& due) {
  queue_.push_back(&due);
  state_.fetch_or(wanted, std::memory_order_relaxed);
  return claim_turn();
}

void strand::submit(runnable& due, priority /*level*/) noexcept {
  std::unique_lock lock(mutex_);
  if (!add(due)) return;
  lock.unlock();
  home.continuations().submit(*this, where_);
}

void strand::schedule() noexcept {
  const lane::guard held(home);
  home.continuations().submit(*this, where_);
}

void strand::push(runnable& due) {
  std::unique_lock lock(mutex_);
  if (!add(due)) return;
  lock.unlock();
  schedule();
}

void strand::set_paused(bool is_paused) {
  std::unique_lock lock(mutex_);
  is_paused_ = is_paused;
  if (!claim_turn()) return;
  lock.unlock();
  schedule();
}

void strand::enter() {
  if (try_enter()) return;
  std::unique_lock lock(mutex_);
  ++entering_;
  left_.wait(lock, [this] {
    return (state_.fetch_or(wanted | occupied, std::memory_order_acquire) & occupied) == 0;
  });
  --entering_;
}

void strand::leave_slowly() noexcept {
  std::unique_lock lock(mutex_);
  state_.store(queue_.empty() && entering_ == 0 ? 0 : wanted, std::memory_order_release);
  if (entering_ != 0) left_.notify_one();
  if (!claim_turn()) return;
  lock.unlock();
  schedule();
}

void strand::take_turn(void (runnable::*step)() noexcept) noexcept {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<strand> kept = std::move(scheduled_);
  // The queue is not empty, so nobody enters without the mutex. Whoever is inside schedules it
  // again.
  if (entering_ != 0 || (state_.fetch_or(occupied, std::memory_order_acquire) & occupied) != 0)
    return;
  const std::vector<runnable*> due = std::exchange(queue_, {});
  lock.unlock();
  {
    const occupant inside(*this);
    for (runnable* each : due) {
      const code_frame own(this_code);
      this_code.what = each;
      (each->*step)();
    }
  }
  leave_slowly();
}

}  // namespace parley::detail
