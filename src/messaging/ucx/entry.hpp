#pragma once

#include <cstddef>
#include <memory>

#include "messaging/messaging.hpp"
#include "messaging/ucx/inventory.hpp"

namespace parley::detail::ucx {

struct tuning {
  std::size_t credit;
  duration connect_timeout;
};

/// What the module offers to the component's front. Both functions throw `failure`.
struct entry {
  inventory (*inspect)(const reporter& log);
  std::unique_ptr<messaging> (*activate)(const activation& given, surroundings here, tuning tuned);
};

}  // namespace parley::detail::ucx
