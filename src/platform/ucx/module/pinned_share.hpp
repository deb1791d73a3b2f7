#pragma once

#include <fmt/format.h>

#include <atomic>
#include <cstddef>

#include "platform/ucx/inventory.hpp"

namespace parley::detail::ucx {

/// One worker's share of the locked-memory limit. UCX pins only as it connects, which is too late
/// to choose another component, so the shares of all workers must fit from the start.
class pinned_share {
 public:
  /// Throws `failure` if it does not fit.
  pinned_share() {
    const std::size_t workers = ++count;
    auto too_low = check_locked_memory(workers * pinned_by_worker);
    if (!too_low) return;
    --count;
    too_low->reason += fmt::format(" (UCX needs {} MiB for each lane)", pinned_by_worker >> 20U);
    throw failure(*too_low);
  }
  pinned_share(const pinned_share&) = delete;
  pinned_share& operator=(const pinned_share&) = delete;
  ~pinned_share() { --count; }

 private:
  static inline std::atomic<std::size_t> count{0};
};

}  // namespace parley::detail::ucx
