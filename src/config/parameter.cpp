#include "parley/component/parameter.hpp"

#include <algorithm>

namespace parley::detail {

bool name_list::allows(std::string_view name) const {
  return names.empty() || (std::find(names.begin(), names.end(), name) == names.end()) == excludes;
}

}  // namespace parley::detail
