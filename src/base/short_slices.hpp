#pragma once

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>

namespace parley::detail {

/// A thread with a short time slice pre-empts a computing one as soon as it wakes (Linux 6.12).
/// Older kernels ignore the request.
inline void ask_for_short_slices() noexcept {
  struct {  // the kernel's sched_attr, which glibc does not declare
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  if (attributes.policy != SCHED_OTHER) return;
  attributes.runtime = std::chrono::nanoseconds(std::chrono::microseconds{100}).count();
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace parley::detail
