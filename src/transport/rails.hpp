#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "parley/component/transport.hpp"

namespace parley::detail {

/// One device's part of a transport. Its links refuse packets until they are connected. If they
/// stream, they take a `bond`'s chunk whole. If they copy, they keep to their own bits of a key,
/// and refuse no copy that would fit a packet.
struct rail_plan {
  /// Two ranks pair the rails that have the same one, or if there are none, their first.
  std::string network = {};
  bool reaches_own_host = false;
  bool is_required = false;  ///< Otherwise the others may serve without it.
  std::function<std::unique_ptr<transport>(const activation&)> make;
};

/// A transport that spreads its traffic over all rails that start, and outlives the failure of all
/// but one. Small packets prefer the first. Throws `failure`.
std::unique_ptr<transport> join_rails(const activation& given, const std::vector<rail_plan>& plans);

}  // namespace parley::detail
