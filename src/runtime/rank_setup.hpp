#pragma once

#include <memory>

#include "base/blocking_pool.hpp"
#include "parley/component/job.hpp"
#include "parley/component/reporter.hpp"
#include "parley/component/settings.hpp"
#include "parley/options.hpp"

namespace parley::detail {

class lane;

/// What components are probed with and made from. It is shared and constant, so that it outlives
/// even a probe that is abandoned.
struct rank_setup {
  settings config;
  job ranks = {};
  bool thorough = false;
  std::shared_ptr<control> plane;
  std::shared_ptr<lane> home;
  std::shared_ptr<blocking_pool> pool;
  std::shared_ptr<const custom_bootstrap> own_bootstrap = {};
  std::string interface = {};  ///< As in `options`.

  [[nodiscard]] reporter reporter_for(const std::string& origin) const {
    return {*plane, origin, config.verbosity(origin)};
  }
};

using shared_setup = std::shared_ptr<const rank_setup>;

}  // namespace parley::detail
