#pragma once

#include <memory>

#include "bootstrap/bootstrap.hpp"

namespace parley::detail::pmix {

/// What the front of `bootstrap/pmix` knows of its module.
struct entry {
  /// Throws `failure`.
  std::unique_ptr<bootstrap> (*join)();
};

}  // namespace parley::detail::pmix
