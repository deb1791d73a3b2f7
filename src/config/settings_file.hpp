#pragma once

#include <string>
#include <vector>

#include "config/parameter_catalogue.hpp"
#include "config/settings_sources.hpp"

namespace parley::detail {

/// The keys of a TOML file, in the order of its lines, with `path:line` as their origin. It checks
/// neither names nor values. Throws `failure` if the file cannot be read or is not TOML.
std::vector<assignment> read_settings_file(const std::string& path,
                                           const parameter_catalogue& names);

/// In TOML a key cannot be both a value and a table, but `transport = "tcp"` beside
/// `[transport.tcp]` is the natural thing to write. So such a line gets a key that no table has.
std::string with_list_renamed(std::string_view line, const parameter_catalogue& names);

/// The text of a file that is safe to give to the parser. Throws `failure`.
std::string read_toml_text(const std::string& path);

}  // namespace parley::detail
