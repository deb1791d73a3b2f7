#include "reactor/continuation_queue.hpp"

#include "base/trace/code_names.hpp"
#include "reactor/lane_set.hpp"

namespace parley::detail {
namespace {

// A chain that keeps renewing itself must not keep its thread from polling and from returning.
constexpr int longest_run = 64;

}  // namespace

bool continuation_queue::erase(runnable& withdrawn) noexcept {
  const bool found = std::erase(ready_, &withdrawn) != 0;
  update_due();
  return found;
}

void continuation_queue::collector::on_complete(operation& detached) noexcept {
  const future_base& kept = queue.spent_.emplace_back(&detached, hold::owning);
  if (is_excusing) kept.excuse_failure();
  queue.has_spent_.store(true, std::memory_order_relaxed);
  queue.update_due();
}

void continuation_queue::update_due() noexcept {
  const bool due = (!running_ && !ready_.empty()) || !spent_.empty();
  const bool is_news = due && !is_due();
  due_.store(due, std::memory_order_relaxed);
  if (is_news) announce();
}

[[gnu::flatten]] void continuation_queue::announce() noexcept {
  lane_.waiting().wake_sleepers();
  if (shares_turns_) lane_.siblings().announce_user_code(lane_);
}

// The main lane's queue is the first to share, so the turn is free.
void continuation_queue::share_turns() noexcept {
  shares_turns_ = true;
  if (running_) static_cast<void>(lane_.siblings().take_turn());
}

[[gnu::flatten]] int continuation_queue::run() {
  if (has_spent_.load(std::memory_order_relaxed)) sweep();
  if (!this_code.may_serve()) return 0;
  int count = 0;
  while (runnable* const next = take_turn(count)) {
    const code_frame inside({.what = next});
    const trace::scope traced = trace::task_scope(*next);
    next->run();
    ++count;
  }
  return count;
}

// A thread that has run any still has the turn, and gives it up when it gets no next one.
runnable* continuation_queue::take_turn(int run_so_far) {
  const lane::guard held(lane_);
  if (running_ && run_so_far == 0) return nullptr;
  const bool goes_on = !ready_.empty() && run_so_far < longest_run;
  if (shares_turns_ && goes_on && !running_ && !lane_.siblings().take_turn()) return nullptr;
  if (shares_turns_ && !goes_on && running_) lane_.siblings().end_turn(lane_);
  running_ = goes_on;
  runnable* const next = running_ ? ready_.front() : nullptr;
  if (running_) ready_.pop_front();
  update_due();
  return next;
}

void continuation_queue::sweep() {
  if (!has_spent_.load(std::memory_order_relaxed)) return;
  std::vector<future_base> spent;  // outlives the guard
  const lane::guard held(lane_);
  spent.swap(spent_);
  has_spent_.store(false, std::memory_order_relaxed);
  update_due();
}

void continuation_queue::discard() {
  for (;;) {
    sweep();
    runnable* next = nullptr;
    {
      const lane::guard held(lane_);
      if (ready_.empty()) return;
      next = ready_.front();
      ready_.pop_front();
      update_due();
    }
    next->discard();
  }
}

}  // namespace parley::detail
