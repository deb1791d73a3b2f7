#pragma once

#include "parley/detail/future_base.hpp"

// An operation can follow only others of its own lane. A proxy lets it follow the rest. Make and
// drop these futures without a lane.
namespace parley::detail {

/// Whether it is still running, and not on `home`.
inline bool is_elsewhere(const future_base& source, const lane& home) noexcept {
  const operation* const running = source.pending();
  return running != nullptr && running->home != &home;
}

/// A future of `home` that becomes ready after `source`, which stays with its owner. Drop it before
/// anything else follows or drops a source that still runs.
future_base signal_on(lane& home, const future_base& source);

/// The same for one that takes over `source`, and gets its outcome.
future_base move_to(lane& home, future_base&& source);

}  // namespace parley::detail
