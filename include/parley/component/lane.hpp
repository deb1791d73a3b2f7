#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "parley/component/event_source.hpp"
#include "parley/component/watch_set.hpp"

namespace parley::detail {

/// A lane as a component sees it. Call all but `counter` only with the lane held: in the steps of
/// an `instance`, and in whatever the lane calls.
class lane_interface {
 public:
  /// The lane polls the source until it is removed.
  virtual void add(event_source& source) = 0;
  virtual void remove(event_source& source) = 0;

  /// The descriptors that wake the lane.
  virtual watch_set& descriptors() noexcept = 0;

  /// The counter of that name in `counters::lane::custom`, which the first call makes. It lives as
  /// long as the lane. Any thread may call this, with the lane or without.
  virtual std::atomic<std::uint64_t>& counter(std::string_view name) = 0;

 protected:
  ~lane_interface() = default;
};

}  // namespace parley::detail
