#pragma once

#include <string>
#include <vector>

#include "config/registry.hpp"

namespace parley::detail {

/// Belongs to no component, so its name has no prefix.
extern const parameter<std::string> component_path;

/// The version of Parley that a module's file was built for. Empty if it records none.
std::string interface_version_in(const std::string& contents);

/// Adds a component for each module `progress-NAME.so` or `transport-NAME.so` in `folders`, which
/// colons separate. One that cannot be used is added too, and declines with the reason. Modules
/// stay loaded. Throws `failure` if a folder cannot be read, or a name is taken.
void add_outside_components(std::vector<any_component>& known, std::string_view folders);

}  // namespace parley::detail
