#include "reactor/activity.hpp"

#include "reactor/lane_set.hpp"

namespace parley::detail {

std::uint64_t activity::subtract(std::uint64_t amount) noexcept {
  const std::uint64_t left = state_.fetch_sub(amount, std::memory_order_acq_rel) - amount;
  if (left == 0) delete this;
  return left;
}

// The last holder of a watched activity takes the lane first: afterwards it may be gone.
void activity::release() noexcept {
  if (reserve.scope == this) {
    ++reserve.holds;
    return;
  }
  for (std::uint64_t seen = state_.load(std::memory_order_relaxed);
       (seen & ~owner_flag) != (watched_flag | 1U);) {
    if (state_.compare_exchange_weak(seen, seen - 1, std::memory_order_acq_rel)) {
      if (seen == 1) delete this;
      return;
    }
  }
  const lane::guard held(home_);
  release_with_lane();
}

void activity::close_reserve() noexcept {
  if (reserve.scope != this) return;
  if (const std::uint64_t holds = std::exchange(reserve, {}).holds; holds > 1) subtract(holds - 1);
  release();
}

void activity::release_with_lane() noexcept {
  if (subtract(1) == (owner_flag | watched_flag)) notify_();
}

void activity::watch(std::function<void()> notify) {
  notify_ = std::move(notify);
  notify_ ? state_.fetch_or(watched_flag) : state_.fetch_and(~watched_flag);
}

activity_hold::activity_hold(activity* held) noexcept : held_(held) {
  if (held_ != nullptr) held_->retain();
}

activity_hold::~activity_hold() {
  if (held_ != nullptr) held_->release();
}

activity* activity_hold::current() noexcept { return this_code.scope; }

void activity_hold::release_with(const lane& held) noexcept {
  activity* const scope = std::exchange(held_, nullptr);
  if (scope == nullptr) return;
  if (&scope->home() == &held) return scope->release_with_lane();
  scope->home().post([scope] { scope->release_with_lane(); });
}

}  // namespace parley::detail
