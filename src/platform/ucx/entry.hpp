#pragma once

#include <cstddef>
#include <memory>

#include "parley/component/component.hpp"
#include "platform/ucx/inventory.hpp"

namespace parley::detail::ucx {

struct tuning {
  std::size_t credit = 0;
  std::size_t credit_limit = 0;
  duration connect_timeout;
};

/// What the module offers to the components' fronts. All functions throw `failure`.
struct entry {
  inventory (*inspect)(const reporter& log, const surroundings& here);
  std::unique_ptr<instance> (*make)(std::string_view framework, const activation& given,
                                    const surroundings& here, tuning tuned);
};

}  // namespace parley::detail::ucx
