#pragma once

#include "parley/component/event_source.hpp"
#include "parley/component/watch_set.hpp"

namespace parley::detail {

/// A lane as a component sees it. Call these only with the lane held: in the steps of an
/// `instance`, and in whatever the lane calls.
class lane_interface {
 public:
  /// The lane polls the source until it is removed.
  virtual void add(event_source& source) = 0;
  virtual void remove(event_source& source) = 0;

  /// The descriptors that wake the lane.
  virtual watch_set& descriptors() noexcept = 0;

 protected:
  ~lane_interface() = default;
};

}  // namespace parley::detail
