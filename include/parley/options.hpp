#pragma once

#include <map>
#include <string>

namespace parley {

/// What a program can decide when it starts its runtime.
struct options {
  /// Parameters by name, written as for `parley run --set`. They win over every other source.
  std::map<std::string, std::string> settings;
};

}  // namespace parley
