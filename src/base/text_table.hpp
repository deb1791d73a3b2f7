#pragma once

#include <string>
#include <vector>

namespace parley::detail {

using row = std::vector<std::string>;

/// In aligned columns. The last cell of a row runs on, and widens no column.
std::string as_table(const std::vector<row>& rows);

}  // namespace parley::detail
