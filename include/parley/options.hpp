#pragma once

#include <functional>
#include <map>
#include <string>

#include "parley/diagnostic.hpp"

namespace parley {

/// What a program can decide when it starts its runtime.
struct options {
  /// Parameters by name, written as for `parley run --set`. They win over every other source.
  std::map<std::string, std::string> settings;

  /// If set, gets the diagnostics in place of standard error or `log.file`, one at a time, on a
  /// thread of Parley's. It must not call Parley. If it throws, the text goes to standard error.
  std::function<void(const diagnostic&)> sink;
};

}  // namespace parley
