#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// What the kernel has, and glibc 2.28 has no name for.

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

namespace parley::detail {

inline pid_t thread_id() noexcept { return static_cast<pid_t>(::syscall(SYS_gettid)); }

}  // namespace parley::detail
