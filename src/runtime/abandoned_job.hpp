#pragma once

#include "runtime/control_plane.hpp"

namespace parley::detail {

/// An exception is unwinding past the runtime, so the job must fail. Its text cannot be read on the
/// way, and only the handler further up can show it. So this returns, and the job ends when the
/// process exits, or else after a short time. `plane` must never be destroyed.
void abandon_job(control_plane& plane) noexcept;

}  // namespace parley::detail
