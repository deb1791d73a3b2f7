#pragma once

#include <cstddef>

// The C library reserves a stack and a heap of 64 MiB for each thread, and Parley starts a dozen.
// That costs nothing unless the address space is limited, and only then do these act.
namespace parley::detail {

/// Keeps `malloc`'s heaps for threads to a small share of the limit, unless the user has chosen
/// their number. It lasts for the rest of the process.
void limit_thread_heaps() noexcept;

/// Threads that start during its life get no more than the usual stack, whatever `ulimit -s` is.
/// Those of CAF, UCX and PMIx can be reached only through the process's default.
class usual_stacks {
 public:
  usual_stacks() noexcept;
  usual_stacks(const usual_stacks&) = delete;
  usual_stacks& operator=(const usual_stacks&) = delete;
  ~usual_stacks();

 private:
  std::size_t replaced_ = 0;
};

}  // namespace parley::detail
