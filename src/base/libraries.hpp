#pragma once

#include <string>

// The versions of libraries whose headers only one part of Parley includes, as it was compiled.
namespace parley::detail {

std::string caf_version();
std::string toml_version();

}  // namespace parley::detail
