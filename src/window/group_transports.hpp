#pragma once

#include <memory>

#include "selection/weaving.hpp"
#include "window/council.hpp"

namespace parley::detail {

class group_transports;

/// A window's reference until it begins to close. A peer closes its transports only after all ranks
/// have begun to close all their windows, so once the last of these has ended, that is no loss.
using transports_in_use = std::shared_ptr<const std::shared_ptr<group_transports>>;

/// The `transport` framework, opened for the windows of one group because messaging does not use
/// it. Its instances are its own, so all that they connect begin and end together. It closes with
/// its last reference, which must not end with the lane held.
class group_transports {
 public:
  /// Collective. Throws `refusal`.
  explicit group_transports(council& ranks);
  group_transports(const group_transports&) = delete;
  group_transports& operator=(const group_transports&) = delete;
  ~group_transports();

  [[nodiscard]] fabric& woven() const noexcept { return *fabric_; }

  static transports_in_use open(council& ranks);

 private:
  std::shared_ptr<lane> home_;
  std::shared_ptr<window_service> service_;
  instances_by_name active_;
  std::shared_ptr<fabric> fabric_;
};

}  // namespace parley::detail
