#pragma once

#include <memory>

#include "memory/memory.hpp"

// What the front of `memory/cuda` and its module know of each other.
namespace parley::detail::cuda_module {

struct entry {
  /// `driver` is the program's `libcuda`, as `dlopen` gave it. Throws `failure`.
  std::unique_ptr<memory> (*activate)(void* driver, control& plane, duration stall_timeout);
};

}  // namespace parley::detail::cuda_module
