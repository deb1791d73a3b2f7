#include "config/settings_sources.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "base/spelling.hpp"
#include "config/outside_components.hpp"
#include "config/parameter_names.hpp"
#include "config/parameter_text.hpp"
#include "config/settings_file.hpp"

namespace parley::detail {
namespace {

constexpr std::string_view file_variable = "PARLEY_CONFIG";

// A launcher hands over what it has read, not the file's name: the file may be a pipe, and a rank
// may change its folder. Each holds quoted triples of name, value and origin.
constexpr std::string_view handed_file_variable = "PARLEY_RUN_FILE";
constexpr std::string_view handed_options_variable = "PARLEY_RUN_OPTIONS";

std::string_view name_of(std::string_view entry) { return entry.substr(0, entry.find('=')); }

std::string_view value_of(std::string_view entry) {
  return trimmed(entry.substr(std::min(entry.size(), name_of(entry).size() + 1)));
}

std::string variable(const std::vector<std::string>& environment, std::string_view name) {
  for (const std::string& entry : environment) {
    if (name_of(entry) == name) return std::string(value_of(entry));
  }
  return {};
}

std::string hand_over(std::string_view name, const std::vector<assignment>& list) {
  std::ostringstream entry;
  entry << name << '=';
  for (const assignment& each : list) {
    entry << std::quoted(each.name) << ' ' << std::quoted(each.value) << ' '
          << std::quoted(each.origin) << ' ';
  }
  return entry.str();
}

std::vector<assignment> take_over(const std::vector<std::string>& environment,
                                  std::string_view name) {
  std::istringstream entry(variable(environment, name));
  std::vector<assignment> list;
  assignment each;
  while (entry >> std::quoted(each.name) >> std::quoted(each.value) >> std::quoted(each.origin)) {
    list.push_back(each);
  }
  return list;
}

std::vector<assignment> variables_in(const std::vector<std::string>& environment) {
  std::vector<assignment> list;
  for (const std::string& entry : environment) {
    if (!entry.starts_with(variable_prefix) || value_of(entry).empty()) continue;
    const std::string origin(name_of(entry));
    list.push_back({origin.substr(variable_prefix.size()), std::string(value_of(entry)), origin});
  }
  return list;
}

constexpr std::string_view open_mpi_prefix = "OMPI_MCA_";

std::vector<assignment> open_mpi_variables(const std::vector<std::string>& environment,
                                           bool with_equivalent) {
  std::vector<assignment> list;
  for (const std::string& entry : environment) {
    if (!entry.starts_with(open_mpi_prefix) || value_of(entry).empty()) continue;
    const std::string origin(name_of(entry));
    const std::string name = lower_case(origin.substr(open_mpi_prefix.size()));
    if ((std::ranges::count(parameter_aliases, name, &parameter_alias::spelling) > 0) ==
        with_equivalent) {
      list.push_back({name, std::string(value_of(entry)), origin});
    }
  }
  return list;
}

/// Whether `word` may name a component that only Open MPI, or another installation, has. Under
/// Parley's own spelling of the parameter, one that is nearly a known name is a typing mistake.
bool is_foreign_component(const std::string& word, const parameter_alias& alias,
                          const parameter_catalogue& names) {
  const std::string typed = lower_case(word);
  if (typed.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos)
    return false;
  return std::ranges::none_of(names.components(), [&](const any_component& each) {
    const std::size_t tolerated = alias.spelling != alias.name ? 0 : each.name.size() < 6 ? 1 : 2;
    return each.framework == alias.name && edit_distance(typed, lower_case(each.name)) <= tolerated;
  });
}

/// Turns Open MPI's names in a value into Parley's, and drops exclusions of what Parley lacks.
std::string translated(const std::string& value, const parameter_alias& alias,
                       const parameter_catalogue& names) {
  const bool lists_components = names.is_framework(alias.name);
  if (!alias.excludes && !lists_components) return value;
  name_list list = parse_names(value);
  if (alias.excludes && !list.names.empty()) list.excludes = true;
  for (const component_alias& each : component_aliases) {
    if (each.framework != alias.name) continue;
    std::ranges::replace_if(
        list.names, [&](const std::string& word) { return lower_case(word) == each.spelling; },
        std::string(each.name));
  }
  if (lists_components && list.excludes) {
    std::erase_if(list.names, [&](const std::string& word) {
      return is_foreign_component(word, alias, names);
    });
  }
  return list.names.empty() ? "" : to_text(list);
}

bool excludes_from_absent_framework(const assignment& given) {
  return trimmed(given.value).starts_with('^') &&
         std::ranges::count(absent_frameworks, lower_case(trimmed(given.name))) > 0;
}

/// Applies sources one after the other, so the last one wins.
class loader {
 public:
  explicit loader(const std::vector<any_component>& components)
      : names_(std::make_shared<parameter_catalogue>(components)), loaded_(names_) {}

  [[nodiscard]] std::vector<assignment> read(const std::string& file) const {
    return file.empty() ? std::vector<assignment>{} : read_settings_file(file, *names_);
  }

  settings load(const settings_sources& sources) {
    std::vector<assignment> all;
    const auto add = [&all](const std::vector<assignment>& more) {
      all.insert(all.end(), more.begin(), more.end());
    };
    if (sources.reads_open_mpi_variables) add(open_mpi_variables(sources.environment, true));
    add(read(variable(sources.environment, file_variable)));
    add(take_over(sources.environment, handed_file_variable));
    add(read(sources.file));
    const std::size_t first_variable = all.size();
    add(variables_in(sources.environment));
    const std::size_t end_of_variables = all.size();
    add(take_over(sources.environment, handed_options_variable));
    add(sources.command_line);
    for (const auto& [name, value] : sources.program) all.push_back({name, value, "the program"});

    add_components(all);
    for (std::size_t index = 0; index < all.size(); ++index) {
      // That component will decline with the real cause.
      if (is_of_unloaded_component(all[index].name, *names_)) continue;
      index >= first_variable&& index < end_of_variables ? apply_variable(all[index])
                                                         : apply(all[index]);
    }
    return loaded_;
  }

 private:
  /// They bring parameters, so `component_path` is read before all others.
  void add_components(const std::vector<assignment>& all) {
    std::string folders;
    for (const assignment& each : all) {
      const auto alias = resolve_name(each.name, *names_);
      if (alias && alias->name == component_path.name) folders = each.value;
    }
    if (folders.empty()) return;
    std::vector<any_component> components = names_->components();
    add_outside_components(components, folders);
    names_ = std::make_shared<parameter_catalogue>(components);
    loaded_ = settings(names_);
  }

  void apply(const assignment& given) {
    const auto alias = resolve_name(given.name, *names_);
    if ((!alias || alias->spelling != alias->name) && excludes_from_absent_framework(given)) return;
    if (!alias) {
      throw failure(
          {"setting.unknown_name",
           fmt::format("{}: there is no parameter {}", given.origin, quoted_briefly(given.name)),
           suggestion(nearest_name(given.name, *names_))});
    }
    const auto* const known = names_->find(alias->name);
    if (known == nullptr) refuse_alias(*alias, given.origin);
    // Open MPI's messages take an `mtl` in place of any `btl`.
    has_mtl_ = has_mtl_ || alias->spelling == "mtl";
    if (has_mtl_ && alias->spelling == "btl") return;
    try {
      const std::string text = translated(given.value, *alias, *names_);
      loaded_.set(known->declared, parse_value(known->declared, text), given.origin);
    } catch (const failure& problem) {
      throw failure({problem.cause.code,
                     fmt::format("{}: {} cannot be {}: {}", given.origin, known->name,
                                 quoted_briefly(given.value), problem.cause.reason),
                     problem.cause.remedy});
    }
  }

  /// Scripts and builds have PARLEY_ variables of their own, so not every unknown one is an error.
  void apply_variable(const assignment& given) {
    const auto& [name, value, origin] = given;
    if (resolve_name(name, *names_)) {
      apply(given);
    } else if (resembles_a_name(name, *names_)) {
      refuse_variable(origin, variable_for(nearest_name(name, *names_)));
    } else if (edit_distance(origin, file_variable) == 1) {
      refuse_variable(origin, file_variable);
    }
  }

  static std::string suggestion(std::string_view name) {
    return fmt::format("Did you mean '{}'? `parley info` lists all parameters.", name);
  }

  [[noreturn]] static void refuse_variable(std::string_view name, std::string_view nearest) {
    throw failure({"setting.unknown_name",
                   fmt::format("the environment variable {} names no parameter", name),
                   suggestion(nearest)});
  }

  [[noreturn]] void refuse_alias(const parameter_alias& alias, std::string_view origin) const {
    const std::string_view framework = alias.name.substr(0, alias.name.find('.'));
    const std::string missing =
        names_->is_framework(framework) ? "such parameter" : fmt::format("{} framework", framework);
    throw failure({"setting.not_available",
                   fmt::format("{}: Open MPI's '{}' stands for '{}', but this version of Parley "
                               "has no {}",
                               origin, alias.spelling, alias.name, missing),
                   "Leave the setting out."});
  }

  bool has_mtl_ = false;
  std::shared_ptr<const parameter_catalogue> names_;
  settings loaded_;
};

}  // namespace

assignment from_set_option(std::string_view argument) {
  if (argument.find('=') == std::string_view::npos) {
    throw failure({"setting.no_value",
                   fmt::format("--set: {} has no value", quoted_briefly(argument)),
                   "Write --set name=value, with no space around the =."});
  }
  return {std::string(name_of(argument)), std::string(value_of(argument)), "--set"};
}

assignment from_mca_option(std::string_view name, std::string_view value) {
  return {std::string(name), std::string(value), "--mca"};
}

std::vector<std::string> process_environment() {
  std::vector<std::string> entries;
  // `clearenv` leaves it null.
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  return entries;
}

std::vector<std::string> unused_open_mpi_variables(const std::vector<std::string>& environment) {
  std::vector<std::string> names;
  for (const assignment& each : open_mpi_variables(environment, false))
    names.push_back(each.origin);
  return names;
}

settings load_settings(const settings_sources& sources,
                       const std::vector<any_component>& components) {
  return loader(components).load(sources);
}

std::vector<std::string> environment_for_ranks(const settings_sources& sources,
                                               const std::vector<any_component>& components) {
  std::vector<std::string> environment = sources.environment;
  std::erase_if(environment, [](const std::string& entry) {
    return name_of(entry) == handed_file_variable || name_of(entry) == handed_options_variable;
  });
  loader trial(components);
  environment.push_back(hand_over(handed_file_variable, trial.read(sources.file)));
  environment.push_back(hand_over(handed_options_variable, sources.command_line));
  // Whatever a rank would refuse is refused here, once.
  trial.load({.environment = environment});
  return environment;
}

}  // namespace parley::detail
