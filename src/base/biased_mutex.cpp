#include "parley/detail/biased_mutex.hpp"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace parley::detail {
namespace {

// That many ordinary locks cost about as much as one revocation, which bounds the loss when
// threads take turns.
constexpr int streak_for_bias = 512;

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

biased_mutex::biased_mutex() : can_revoke_(membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {}

void biased_mutex::lock() noexcept {
  if (!mutex_.try_lock()) {
    blocked_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    blocked_.fetch_sub(1, std::memory_order_relaxed);
  }
  revoke();
  while (last_favourite_->load(std::memory_order_acquire)) sched_yield();
}

bool biased_mutex::try_lock() noexcept {
  if (blocked_.load(std::memory_order_relaxed) > 0 || !mutex_.try_lock()) return false;
  revoke();
  if (!last_favourite_->load(std::memory_order_acquire)) return true;
  mutex_.unlock();
  return false;
}

void biased_mutex::unlock(bool may_bias) noexcept {
  if (last_holder_ != this_thread() || !may_bias) {
    last_holder_ = this_thread();
    streak_ = 0;
  } else if (streak_ < streak_for_bias) {
    ++streak_;
  } else if (can_revoke_) {
    favour_this_thread();
  }
  mutex_.unlock();
}

void biased_mutex::favour_this_thread() noexcept {
  for (std::uintptr_t number = 0; number < flag_count; ++number) {
    if (flag_owners_[number] != 0 && flag_owners_[number] != this_thread()) continue;
    flag_owners_[number] = this_thread();
    last_favourite_ = &flags_[number];
    bias_.store(this_thread() + number, std::memory_order_release);
    return;
  }
  streak_ = 0;
}

// Afterwards the favourite is either visibly inside, or will find the bias gone.
void biased_mutex::revoke() noexcept {
  const std::uintptr_t bias = bias_.load(std::memory_order_relaxed);
  if (bias == 0) return;
  bias_.store(0, std::memory_order_seq_cst);
  if (bias - this_thread() < flag_count) return;
  streak_ = 0;
  membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

}  // namespace parley::detail
