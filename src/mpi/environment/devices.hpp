#pragma once

#include <atomic>

#include "parley/binding.hpp"

// MPI's calls do not say where a buffer lies, and asking CUDA's driver costs as much as a message.
// So it is asked only once the program has loaded it, which may be at any time.
namespace parley::mpi {

/// Points at a null pointer for as long as no buffer can be on a device.
extern constinit std::atomic<void* const*> driver_sign;

// These order nothing: a thread that has a device's pointer has seen the driver load.
[[gnu::always_inline]] inline bool may_have_devices() noexcept {
  return __atomic_load_n(driver_sign.load(std::memory_order_relaxed), __ATOMIC_RELAXED) != nullptr;
}

bool is_device_address(const void* address) noexcept;

[[gnu::always_inline]] inline bool is_on_device(const void* address) noexcept {
  return __builtin_expect(may_have_devices(), 0) && is_device_address(address);
}

/// Call it once Parley's modules have loaded.
void watch_for_driver();

/// The value of the hint `mpi_memory_alloc_kinds`.
const char* memory_kinds();

inline constexpr const char* memory_kinds_key = "mpi_memory_alloc_kinds";

}  // namespace parley::mpi
