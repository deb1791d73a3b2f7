#pragma once

#include <sys/eventfd.h>

#include "parley/component/descriptor.hpp"

// A descriptor with which any thread wakes one that polls it.
namespace parley::detail {

/// Throws `std::system_error`.
inline descriptor make_event() {
  return descriptor(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"));
}

inline void raise_event(const descriptor& event) noexcept { eventfd_write(event.get(), 1); }

/// Takes a timer's expirations too.
inline void clear_event(const descriptor& event) noexcept {
  eventfd_t count = 0;
  eventfd_read(event.get(), &count);
}

}  // namespace parley::detail
