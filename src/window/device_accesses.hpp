#pragma once

#include <map>
#include <memory>
#include <vector>

#include "device/steps.hpp"

namespace parley::detail {

/// The accesses of one window that have a GPU's memory at either end and are incomplete, for its
/// flushes. Ranks are the group's, and the lane is held.
class device_accesses : public std::enable_shared_from_this<device_accesses> {
 public:
  explicit device_accesses(lane& home) : home_(home) {}

  /// Returns what completes `pending`. It may outlive the window.
  step_callback open(int rank, operation& pending, bool has_result);

  /// Null if nothing is incomplete. It fails if an earlier write has.
  operation* flush(int rank);

  /// The ranks that need a flush.
  [[nodiscard]] std::vector<int> targets() const;
  [[nodiscard]] bool is_busy_with(int rank) const;

 private:
  struct target {
    std::map<std::uint64_t, operation*> in_order;  // a flush, or null for an access
    errc failed_write{};
  };

  void settle(int rank);

  lane& home_;
  std::map<int, target> targets_;
  std::uint64_t last_number_ = 0;
};

}  // namespace parley::detail
