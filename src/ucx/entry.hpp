#pragma once

#include <cstddef>
#include <memory>

#include "messaging/messaging.hpp"
#include "ucx/inventory.hpp"
#include "window/window.hpp"

namespace parley::detail::ucx {

struct tuning {
  std::size_t credit;
  std::size_t credit_limit;
  duration connect_timeout;
};

/// What the module offers to the components' fronts. All functions throw `failure`.
struct entry {
  inventory (*inspect)(const reporter& log);
  std::unique_ptr<messaging> (*make_messaging)(const activation& given, surroundings here,
                                               tuning tuned);
  std::unique_ptr<window> (*make_window)(const activation& given, const surroundings& here,
                                         duration connect_timeout);
};

}  // namespace parley::detail::ucx
