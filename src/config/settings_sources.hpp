#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/registry.hpp"
#include "parley/component/settings.hpp"

// The functions here throw `failure`, with a code that starts with `setting.`, for an unknown name,
// a bad value or a broken file.
namespace parley::detail {

/// A value as the user wrote it. The name may be one of Open MPI's.
struct assignment {
  std::string name;
  std::string value;
  std::string origin;
};

/// Reads the argument of `--set name=value`.
assignment from_set_option(std::string_view argument);

/// Reads the arguments of `--mca name value`.
assignment from_mca_option(std::string_view name, std::string_view value);

/// The `NAME=value` entries of this process's environment.
std::vector<std::string> process_environment();

/// Where values come from. A later field wins over an earlier one, and the file that the variable
/// PARLEY_CONFIG names comes before them all.
struct settings_sources {
  std::string file = {};  ///< The argument of `--config`, if any.
  std::vector<std::string> environment = process_environment();
  std::vector<assignment> command_line = {};
  std::map<std::string, std::string> program = {};
  bool reads_open_mpi_variables = false;  ///< They come before even that file.
};

/// The names of the `OMPI_MCA_*` variables that stand for no parameter.
std::vector<std::string> unused_open_mpi_variables(const std::vector<std::string>& environment);

/// The settings of this process. In a rank they include what `environment_for_ranks` handed over.
settings load_settings(const settings_sources& sources,
                       const std::vector<any_component>& components = known_components());

/// For a launcher: checks all sources, and returns the whole environment of its ranks, which hands
/// over the file and the command line. What an outer launcher handed over is left out.
std::vector<std::string> environment_for_ranks(
    const settings_sources& sources,
    const std::vector<any_component>& components = known_components());

}  // namespace parley::detail
