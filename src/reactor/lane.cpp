#include "reactor/lane.hpp"

#include "base/fork.hpp"
#include "base/trace/recorder.hpp"
#include "reactor/lane_set.hpp"

namespace parley::detail {
namespace {

std::atomic<lane*> main_lane{nullptr};

}  // namespace

lane::lane(control& plane)
    : owned_siblings_(std::make_unique<lane_set>(*this)),
      siblings_(*owned_siblings_),
      control_(&plane) {
  main_lane.store(this, std::memory_order_release);
  run_in_child(this, [this] {
    if (!closed_) is_forked_child = true;
    for (lane* each : siblings_.all()) each->close_in_child();
    siblings_.forget_others();
  });
}

lane::lane(control& plane, lane_set& all, int number)
    : number_(number), siblings_(all), control_(&plane) {}

lane::~lane() {
  cancel_in_child(this);
  lane* self = this;
  main_lane.compare_exchange_strong(self, nullptr);
}

lane* lane::main() noexcept { return main_lane.load(std::memory_order_acquire); }

lane& lane::of_runtime() {
  lane* const home = main();
  if (home == nullptr) throw error(errc::closed);
  return *home;
}

void lane::close() {
  lane* self = this;
  main_lane.compare_exchange_strong(self, nullptr);
  {
    const guard held(*this);
    closed_ = true;
    timers().close();
  }
  continuations_.discard();
}

// What the parent's other threads were changing is replaced without being looked at.
void lane::close_in_child() noexcept {
  main_lane = nullptr;
  std::construct_at(&mutex_);
  std::construct_at(&continuations_, *this);
  std::construct_at(&on_next_use_);
  closed_ = true;
  poller_.close_in_child();
  waiter_.close_in_child();
}

// Whoever sleeps did so on a picture of the lane that this thread is about to change.
void lane::note_use() {
  if (waiter_.has_sleeper()) waiter_.wake_sleepers();
  if (on_next_use_) std::exchange(on_next_use_, nullptr)();
}

// A bias goes only to the last owner, so the biased way in is never a hand-over.
void lane::note_owner() noexcept {
  const void* const before = std::exchange(last_owner_, __builtin_thread_pointer());
  if (before == last_owner_) return;
  hand_overs_ += before != nullptr ? 1 : 0;
  if (trace::is_on()) trace::record_owner(number_);
}

// The biased way in skips `note_use`, so there is no bias while anyone depends on it.
void lane::unlock_unbiased(bool by_application) noexcept {
  mutex_.unlock(by_application && !waiter_.has_sleeper() && !on_next_use_);
}

}  // namespace parley::detail
