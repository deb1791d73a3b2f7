#pragma once

#include <optional>
#include <string_view>

namespace parley::tool::sweeps {

/// How many of `to` make one of `from`, if they are the same unit, or both are of time, of bytes or
/// of bytes per second.
std::optional<double> conversion(std::string_view from, std::string_view to);

}  // namespace parley::tool::sweeps
