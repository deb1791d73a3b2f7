#pragma once

#include <memory>

#include "collective/group_negotiation.hpp"
#include "transport/routes.hpp"

namespace parley::detail {

class group_transports;
class window_service;

/// A window's reference until it begins to close. A peer closes its transports only after all ranks
/// have begun to close all their windows, so once the last of these has ended, that is no loss.
using transports_in_use = std::shared_ptr<const std::shared_ptr<group_transports>>;

/// The `transport` framework, opened for the windows of one group because messaging does not use
/// it. Its instances are its own, so all that they connect begin and end together. It closes with
/// its last reference, which must not end with the lane held.
class group_transports {
 public:
  /// Collective. Throws `refusal`.
  group_transports(group_allgather& ranks, window_service& windows);
  group_transports(const group_transports&) = delete;
  group_transports& operator=(const group_transports&) = delete;
  ~group_transports();

  [[nodiscard]] transport_router& router() const noexcept { return *router_; }

  static transports_in_use open(group_allgather& ranks, window_service& windows);

 private:
  std::shared_ptr<lane> home_;
  reporter log_;
  instances_by_name active_;
  std::shared_ptr<transport_router> router_;
};

}  // namespace parley::detail
