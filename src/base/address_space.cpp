#include "base/address_space.hpp"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include <cstdint>
#include <thread>

#include "base/environment.hpp"
#include "base/limits.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t usual_stack_size = std::size_t{8} << 20U;
constexpr std::size_t thread_heap_size = std::size_t{64} << 20U;
constexpr std::size_t share_for_heaps = 32;
constexpr std::size_t default_heaps_per_cpu = 8;

void set_default_stack_size(std::size_t size) noexcept {
  pthread_attr_t defaults;
  if (::pthread_getattr_default_np(&defaults) != 0) return;
  ::pthread_attr_setstacksize(&defaults, size);
  ::pthread_setattr_default_np(&defaults);
  ::pthread_attr_destroy(&defaults);
}

}  // namespace

void limit_thread_heaps() noexcept {
  const std::size_t limit = soft_limit(RLIMIT_AS);
  if (limit == SIZE_MAX || !variable("MALLOC_ARENA_MAX").empty() ||
      variable("GLIBC_TUNABLES").find("arena_max") != std::string_view::npos) {
    return;
  }
  // The main thread's heap counts, but reserves nothing.
  const std::size_t heaps = 1 + limit / share_for_heaps / thread_heap_size;
  if (heaps < default_heaps_per_cpu * std::thread::hardware_concurrency()) {
    ::mallopt(M_ARENA_MAX, static_cast<int>(heaps));
  }
}

usual_stacks::usual_stacks() noexcept {
  if (soft_limit(RLIMIT_AS) == SIZE_MAX || default_stack_size() <= usual_stack_size) return;
  replaced_ = default_stack_size();
  set_default_stack_size(usual_stack_size);
}

usual_stacks::~usual_stacks() {
  if (replaced_ != 0) set_default_stack_size(replaced_);
}

}  // namespace parley::detail
