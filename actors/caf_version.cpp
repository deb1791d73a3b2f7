#include <fmt/format.h>

#include <caf/config.hpp>

#include "base/libraries.hpp"

namespace parley::detail {

std::string caf_version() {
  return fmt::format("{}.{}.{}", CAF_MAJOR_VERSION, CAF_MINOR_VERSION, CAF_PATCH_VERSION);
}

}  // namespace parley::detail
