#include "caf_bridge/poller.hpp"

#include <sched.h>

namespace parley::detail {
namespace {

// After so many polls, the scheduler's other jobs get their turn.
constexpr int polls_per_turn = 16;

constexpr int posts_per_batch = 32;

}  // namespace

class actor_poller::entry_executor final : public executor {
 public:
  explicit entry_executor(actor_poller& behind) noexcept
      : executor(*behind.home_), poller(&behind) {}

  void submit(runnable& due, priority /*level*/) noexcept override {
    if (poller == nullptr) return home.continuations().push(due);
    poller->due_.push_back(&due);
    poller->has_due_.store(true, std::memory_order_relaxed);
    poller->schedule();
  }

  actor_poller* poller;  ///< The lane guards it.
};

actor_poller::actor_poller(caf::actor_system& system, rpc::endpoint& traffic)
    : system_(system), home_(traffic.members().home), traffic_(&traffic) {
  const lane::guard held(*home_);
  executor_ = &home_->continuations().keep(std::make_unique<entry_executor>(*this));
}

placement actor_poller::where() const noexcept { return {executor_, priority::normal}; }

void actor_poller::schedule() {
  if (is_scheduled_.load(std::memory_order_relaxed)) return;
  is_scheduled_.store(true, std::memory_order_relaxed);
  bridged::schedule(system_, *this);
}

// Of the posts between two polls the first leaves at once, and the others in small batches: an
// actor's message costs so much more than its bytes that a full one would leave the target idle.
void actor_poller::note_post() {
  const std::uint64_t polls = home_->polling().application_polls();
  const int waiting = unsent_posts_.load(std::memory_order_relaxed) + 1;
  const bool may_wait = polls_at_last_post_.load(std::memory_order_relaxed) == polls &&
                        waiting < posts_per_batch && is_scheduled_.load(std::memory_order_relaxed);
  unsent_posts_.store(may_wait ? waiting : 0, std::memory_order_relaxed);
  if (may_wait) return;
  polls_at_last_post_.store(polls, std::memory_order_relaxed);
  const lane::guard held(*home_);
  if (traffic_ == nullptr) return;
  traffic_->sending().flush();
  schedule();
}

void actor_poller::close() {
  const lane::guard held(*home_);
  executor_->poller = nullptr;
  traffic_ = nullptr;
  for (runnable* each : std::exchange(due_, {})) home_->continuations().push(*each);
}

caf::resumable::resume_result actor_poller::resume(bridged::worker* unit,
                                                   std::size_t /*max_throughput*/) {
  unit_ = unit;
  for (int count = 0; count < polls_per_turn; ++count) {
    if (home_->waiting().poll_briefly() > 0) idle_since_ = {};
    if (has_due_.load(std::memory_order_relaxed)) {
      run_due();
      return resume_later;
    }
  }
  return idle();
}

void actor_poller::run_due() {
  {
    const lane::guard held(*home_);
    running_.swap(due_);
    has_due_.store(false, std::memory_order_relaxed);
  }
  for (runnable* each : running_) {
    const code_frame inside({.what = each, .where = where()});
    each->run();
  }
  running_.clear();
  idle_since_ = {};
}

// Once it has left the scheduler, whoever else polls the lane brings it back.
caf::resumable::resume_result actor_poller::idle() {
  const auto now = clock::now();
  if (idle_since_ == clock::time_point{}) idle_since_ = now;
  const wait_policy policy = home_->waiting().policy();
  if (now - idle_since_ < policy.spin) return resume_later;
  if (now - idle_since_ < policy.spin + policy.yield) {
    sched_yield();
    return resume_later;
  }
  idle_since_ = {};
  const lane::guard held(*home_);
  if (!due_.empty() || (traffic_ != nullptr && traffic_->sending().has_open_batches())) {
    return resume_later;
  }
  is_scheduled_.store(false, std::memory_order_relaxed);
  return awaiting_message;
}

}  // namespace parley::detail
