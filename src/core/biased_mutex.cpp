#include "core/biased_mutex.hpp"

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
  while (favourite_inside_.load(std::memory_order_acquire)) sched_yield();
}

bool biased_mutex::try_lock() noexcept {
  if (blocked_.load(std::memory_order_relaxed) > 0 || !mutex_.try_lock()) return false;
  revoke();
  if (!favourite_inside_.load(std::memory_order_acquire)) return true;
  mutex_.unlock();
  return false;
}

void biased_mutex::unlock(bool may_bias) noexcept {
  if (last_holder_ != this_thread() || !may_bias) {
    last_holder_ = this_thread();
    streak_ = 0;
  } else if (streak_ < streak_for_bias) {
    ++streak_;
  } else if (can_revoke_ && (favourite_ == nullptr || favourite_ == this_thread())) {
    favourite_ = this_thread();
    bias_.store(favourite_, std::memory_order_release);
  }
  mutex_.unlock();
}

// Afterwards the favourite is either visibly inside, or will find the bias gone.
void biased_mutex::revoke() noexcept {
  const void* const holder = bias_.load(std::memory_order_relaxed);
  if (holder == nullptr) return;
  bias_.store(nullptr, std::memory_order_seq_cst);
  if (holder == this_thread()) return;
  streak_ = 0;
  membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

}  // namespace parley::detail
