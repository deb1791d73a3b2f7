#include "sweep/run_outputs.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/outputs.hpp"
#include "base/trace/format.hpp"
#include "config/outside_components.hpp"
#include "config/parameter_names.hpp"
#include "config/runtime_parameters.hpp"
#include "config/settings_sources.hpp"

namespace parley::tool::sweeps {
namespace {

namespace fs = std::filesystem;

/// What the ranks will find in their environment and its parameter file.
detail::settings settings_of(const point& cell) try {
  detail::settings_sources sources;
  for (const auto& [name, value] : cell.environment) {
    const std::string start = name + '=';
    std::erase_if(sources.environment, [&](const auto& each) { return each.starts_with(start); });
    sources.environment.push_back(start + value);
  }
  for (std::size_t index = 0; index < cell.launcher.size(); ++index) {
    const std::string& word = cell.launcher[index];
    if (word.starts_with("--config=")) sources.file = word.substr(word.find('=') + 1);
    if (index > 0 && cell.launcher[index - 1] == "--config") sources.file = word;
  }
  sources.program = cell.parameters;
  return detail::load_settings(sources);
} catch (const detail::failure&) {
  return detail::load_settings({.environment = {}});  // The run will fail, and say why.
}

/// Changes the value wherever the launcher's words have `NAME VALUE` or `NAME=VALUE`, perhaps after
/// `--set=`. Returns the last new value, or nothing.
template <class Match, class Change>
std::string change_option(bench::command& words, Match is_named, Change change) {
  std::string changed;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::size_t start = word->starts_with("--set=") ? word->find('=') + 1 : 0;
    const std::size_t equals = word->find('=', start);
    if (!is_named(word->substr(start, equals - start))) continue;
    if (equals == std::string::npos && ++word == words.end()) break;
    const std::size_t value = equals == std::string::npos ? 0 : equals + 1;
    if (value == word->size()) continue;
    changed = change(word->substr(value));
    *word = word->substr(0, value) + changed;
  }
  return changed;
}

/// Says whether a name is that of the parameter, or of its variable.
auto spellings_of(const detail::parameter<std::string>& declared) {
  return [variable = detail::variable_for(declared.name)](const std::string& name) {
    return name == variable || detail::variable_for(name) == variable;
  };
}

/// Returns the run's own folder, or nothing if the parameter is not set.
std::string separate_folder(point& cell, const detail::parameter<std::string>& declared,
                            const std::string& inherited, const std::string& run_name) {
  const auto is_named = spellings_of(declared);
  const auto inside = [&](const fs::path& folder) { return (folder / run_name).string(); };
  if (std::string own = change_option(cell.launcher, is_named, inside); !own.empty()) return own;
  if (inherited.empty()) return {};
  std::erase_if(cell.parameters, [&](const auto& each) { return is_named(each.first); });
  return cell.parameters[std::string(declared.name)] = inside(inherited);
}

void remove_parts(const fs::path& folder) {
  if (!fs::is_directory(folder)) return;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() == detail::trace::part_suffix && fs::is_regular_file(file) &&
        detail::read_start_of(file).starts_with(detail::trace::signature.data())) {
      fs::remove(file);
    }
  }
}

}  // namespace

named_values separate_outputs(point& cell, const std::string& run_name) {
  using detail::runtime_parameters::counters_folder;
  using detail::runtime_parameters::trace_folder;
  const detail::settings config = settings_of(cell);
  const auto beside = [&](fs::path file) {
    if (!detail::is_stream(file)) {
      file.replace_filename(
          fmt::format("{}-{}{}", file.stem().string(), run_name, file.extension().string()));
    }
    return file.string();
  };
  const auto is_trace_option = [](const std::string& name) { return name == "--trace"; };
  named_values places{
      {"counters_folder",
       separate_folder(cell, counters_folder, config[counters_folder], run_name)},
      {"trace_folder", separate_folder(cell, trace_folder, config[trace_folder], run_name)},
      {"trace", change_option(cell.launcher, is_trace_option, beside)}};
  remove_parts(places.at("trace_folder"));
  std::erase_if(places, [](const auto& each) { return each.second.empty(); });
  return places;
}

std::string component_path_of(point cell) {
  const std::string given =
      change_option(cell.launcher, spellings_of(detail::component_path),
                    [&](const std::string& text) { return cell.filled(text); });
  return given.empty() ? settings_of(cell)[detail::component_path] : given;
}

}  // namespace parley::tool::sweeps
