#include "core/continuation_queue.hpp"

#include "core/lane.hpp"

namespace parley::detail {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local const continuation* current_continuation = nullptr;

// A chain that keeps renewing itself must not keep its thread from polling and from returning.
constexpr int longest_run = 64;

}  // namespace

const continuation* continuation_queue::current() noexcept { return current_continuation; }

void continuation_queue::push(continuation& ready) {
  ready_.push_back(&ready);
  update_due();
}

bool continuation_queue::erase(continuation& withdrawn) noexcept {
  const bool found = std::erase(ready_, &withdrawn) != 0;
  update_due();
  return found;
}

void continuation_queue::on_complete(operation& detached) noexcept {
  spent_.emplace_back(&detached);
  update_due();
}

void continuation_queue::update_due() noexcept {
  const bool due = (!running_ && !ready_.empty()) || !spent_.empty();
  if (due && !is_due()) lane_.wake_sleepers();
  due_.store(due, std::memory_order_relaxed);
}

int continuation_queue::run() {
  sweep();
  int count = 0;
  while (continuation* const next = take_turn(count)) {
    current_continuation = next;
    next->run();
    current_continuation = nullptr;
    ++count;
  }
  return count;
}

// A thread that has run any still has the turn, and gives it up when it gets no next one.
continuation* continuation_queue::take_turn(int run_so_far) {
  const lane::guard held(lane_);
  if (running_ && run_so_far == 0) return nullptr;
  running_ = !ready_.empty() && run_so_far < longest_run;
  continuation* const next = running_ ? ready_.front() : nullptr;
  if (running_) ready_.pop_front();
  update_due();
  return next;
}

void continuation_queue::sweep() {
  std::vector<std::unique_ptr<operation>> spent;  // outlives the guard
  const lane::guard held(lane_);
  spent.swap(spent_);
  update_due();
}

void continuation_queue::discard() {
  {
    const lane::guard held(lane_);
    while (!ready_.empty()) {
      continuation* const next = ready_.front();
      ready_.pop_front();
      lane_.complete(*next, errc::closed);
    }
  }
  sweep();
}

}  // namespace parley::detail
