#pragma once

#include <functional>

#include "parley/component/transport.hpp"
#include "window/control.hpp"
#include "window/segments.hpp"

namespace parley::detail {

/// Reads or writes a run of a part at once, or returns false. Its address is an offset in the part.
using run_copier = std::function<bool(const direct_access&)>;

/// How many system calls `access_through_kernel` takes, about.
std::size_t calls_through_kernel(const access& wanted);

/// Does an access to a part on this host that is not mapped, run by run, and without its owner. An
/// atomic reads, combines and writes under `guard`, which must have a control.
///
/// Returns how many of its bytes are done: all, unless `copy` has refused.
std::size_t access_through_kernel(const access& wanted, exclusion guard, writable_bytes scratch,
                                  const run_copier& copy);

}  // namespace parley::detail
