#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "check/pair_test.hpp"

namespace parley::tool {

struct diagnosis {
  std::string text;
  bool has_broken = false;
  bool has_slow = false;
};

/// Judges the links against each other and against their nominal speeds. `names` has the host of
/// each rank that took part. The reports of `unheard` did not reach the first of them directly.
diagnosis diagnose(const std::map<int, std::string>& names, const std::vector<link_result>& results,
                   const std::set<int>& unheard);

}  // namespace parley::tool
