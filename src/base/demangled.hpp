#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

namespace parley::detail {

/// A symbol or the name of a type as C++ spells it; nothing if it is not mangled.
inline std::optional<std::string> demangled(const char* mangled) {
  const std::unique_ptr<char, decltype(&std::free)> spelled(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  return spelled ? std::optional<std::string>(spelled.get()) : std::nullopt;
}

}  // namespace parley::detail
