#pragma once

#include <string>

namespace parley::tool::sweeps {

/// What a framework's name ends with in the text that `with_lists_renamed` returns.
inline constexpr std::string_view list_suffix = ".components";

/// Lets `progress` stand beside `progress.adaptive.spin` among a sweep's parameters, as it may in a
/// parameter file. Lines keep their numbers.
std::string with_lists_renamed(const std::string& text);

}  // namespace parley::tool::sweeps
