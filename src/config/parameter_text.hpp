#pragma once

#include <string>
#include <string_view>

#include "parley/component/parameter.hpp"

// Converts between the values of parameters and the text that users write.
namespace parley::detail {

/// Reads a value and checks it against the declaration. Throws `failure`, whose reason is a clause
/// about the value and does not name the parameter.
parameter_value parse_value(any_parameter declared, std::string_view text);

/// Reads `a,b` or `^a,b`, whatever the names are. Throws as `parse_value` does.
name_list parse_names(std::string_view text);

/// Text that `parse_value` turns back into the same value.
std::string to_text(const parameter_value& value);

/// A declaration in words.
struct parameter_description {
  std::string_view type;  ///< `boolean`, `integer`, `size`, `duration`, `text` or `list`.
  std::string default_value;
  std::string allowed;  ///< `-1 to 100`, `at least 1ms` or the choices; empty if anything goes.
  std::string_view help;
};

parameter_description describe(any_parameter declared);

}  // namespace parley::detail
