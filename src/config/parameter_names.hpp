#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/parameter_aliases.hpp"
#include "config/parameter_catalogue.hpp"
#include "parley/component/settings.hpp"

// Finds the parameter that a user means. Letter case does not matter, and `.`, `_` and `-` are one.
namespace parley::detail {

/// `PARLEY_TRANSPORT_TCP_INTERFACES` for `transport.tcp.interfaces`.
std::string variable_for(std::string_view name);

inline constexpr std::string_view variable_prefix = "PARLEY_";

/// The name that `spelling` stands for, if any. An alias may stand for one that the catalogue
/// lacks.
std::optional<parameter_alias> resolve_name(std::string_view spelling,
                                            const parameter_catalogue& names);

/// The name or alias that is most like `spelling`.
std::string_view nearest_name(std::string_view spelling, const parameter_catalogue& names);

/// Whether an unknown name is a slip of the finger, or claims to belong to a framework.
bool resembles_a_name(std::string_view spelling, const parameter_catalogue& names);

/// Whether it may be a parameter of a component whose module could not be loaded.
bool is_of_unloaded_component(std::string_view spelling, const parameter_catalogue& names);

/// The parameters that have that in their names, or that it stands for. Throws `failure` if none
/// do.
std::vector<setting> settings_matching(std::string_view spelling, const settings& config);

/// Whether it is a parameter of Open MPI's that means nothing here. A likely misspelling of one
/// that does is not.
bool is_only_of_open_mpi(std::string_view spelling, std::string_view value);

}  // namespace parley::detail
