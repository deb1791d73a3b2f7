#pragma once

#include <cstddef>
#include <limits>
#include <new>
#include <vector>

namespace parley {

namespace detail {
void* allocate_sharable(std::size_t bytes, std::size_t alignment);
void free_sharable(void* start, std::size_t bytes, std::size_t alignment) noexcept;
}  // namespace detail

/// A standard allocator of the memory that travels fastest: the other ranks of the host map it, and
/// so copy a large message without the kernel. Any thread may use it, with or without a runtime.
///
/// Up to 256 MiB of freed blocks stay with the process for reuse; less on a host with under 4 GiB
/// for each CPU.
///
/// A forked child gets a private copy, as of any memory, but `fork` makes that of the blocks of
/// more than 16 KiB at once. Core dumps omit those.
template <class T>
struct allocator {
  using value_type = T;  ///< What it allocates.

  allocator() = default;

  /// All are equal.
  template <class Other>
  constexpr allocator(allocator<Other> /*other*/) noexcept {}
  friend constexpr bool operator==(allocator, allocator) = default;

  /// Room for `count` elements. Throws `std::bad_alloc`.
  [[nodiscard]] T* allocate(std::size_t count) {
    if (count > std::numeric_limits<std::size_t>::max() / sizeof(T))
      throw std::bad_array_new_length();
    return static_cast<T*>(detail::allocate_sharable(count * sizeof(T), alignof(T)));
  }

  /// Takes back what `allocate(count)` gave.
  void deallocate(T* start, std::size_t count) noexcept {
    detail::free_sharable(start, count * sizeof(T), alignof(T));
  }
};

/// What `runtime::allocate` gives.
template <class T>
using allocated = std::vector<T, allocator<T>>;

}  // namespace parley
