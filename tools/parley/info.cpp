// `parley info`: what this build holds, and the value of every parameter.
#include <fcntl.h>
#include <fmt/format.h>

#include <CLI/Version.hpp>
#include <algorithm>
#include <asio/version.hpp>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/libraries.hpp"
#include "base/spelling.hpp"
#include "commands.hpp"
#include "config/module.hpp"
#include "config/parameter_names.hpp"
#include "config/parameter_text.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::tool {
namespace {

using detail::checked;
using detail::setting;

struct library {
  std::string name;
  std::string version;
  std::optional<detail::finding> missing = {};  ///< Why its module does not load.
};

struct framework {
  std::string_view name;
  std::vector<std::string_view> components;
};

struct inventory {
  std::vector<framework> frameworks;
  std::vector<library> libraries;
  std::vector<setting> parameters;
};

std::vector<framework> list_frameworks(const detail::settings& config) {
  std::vector<framework> all;
  for (const detail::any_component& each : config.known()) {
    auto found = std::find_if(all.begin(), all.end(),
                              [&](const framework& known) { return known.name == each.framework; });
    if (found == all.end()) found = all.insert(found, {each.framework, {}});
    found->components.push_back(each.name);
  }
  return all;
}

std::string dotted(int major, int minor, int patch) {
  return fmt::format("{}.{}.{}", major, minor, patch);
}

std::vector<library> list_libraries(const detail::settings& config) {
  std::vector<library> all{
      {"Asio", dotted(ASIO_VERSION / 100000, ASIO_VERSION / 100 % 1000, ASIO_VERSION % 100)},
      {"CAF", detail::caf_version()},
      {"CLI11", CLI11_VERSION},
      {"fmt", dotted(FMT_VERSION / 10000, FMT_VERSION / 100 % 100, FMT_VERSION % 100)},
      {"nlohmann-json", dotted(NLOHMANN_JSON_VERSION_MAJOR, NLOHMANN_JSON_VERSION_MINOR,
                               NLOHMANN_JSON_VERSION_PATCH)},
      {"toml++", detail::toml_version()}};
  for (const detail::loadable_module* each : detail::loadable_module::all()) {
    const std::string name(each->about.library);
    try {
      all.push_back({name, each->load(config).library_version()});
    } catch (const detail::failure& problem) {
      all.push_back({name, "", problem.cause});
    }
  }
  return all;
}

std::string as_text(const inventory& found) {
  std::string text = "Parley " PARLEY_VERSION "\n";
  text += fmt::format("\n{:15}components\n", "framework");
  for (const auto& [name, components] : found.frameworks) {
    text += fmt::format("{:15}{}\n", name, detail::joined(components));
  }

  text += fmt::format("\n{:15}version\n", "library");
  for (const auto& [name, version, missing] : found.libraries) {
    text += fmt::format(
        "{:15}{}\n", name,
        missing ? fmt::format("none: {}; {} [{}]", missing->reason, missing->remedy, missing->code)
                : version);
  }

  constexpr std::size_t value_width = 14;
  std::size_t name_width = 0;
  for (const setting& each : found.parameters) name_width = std::max(name_width, each.name.size());
  const auto row = [&](std::string_view name, std::string_view value, std::string_view origin) {
    return fmt::format("{:{}}  {:{}}  {}\n", name, name_width, value, value_width, origin);
  };
  text += '\n' + row("parameter", "value", "from");
  for (const setting& each : found.parameters) {
    text += row(each.name, each.value.empty() ? "\"\"" : each.value, each.origin);
  }
  return text +
         "\n`parley info NAME` shows the matching parameters with their type, range and meaning.\n";
}

std::string with_help(const std::vector<setting>& parameters) {
  std::string text;
  for (const setting& each : parameters) {
    const detail::parameter_description declared = detail::describe(each.declared);
    text += fmt::format("{}{} = {} (from {})\n  {}\n  {}{}{}; by default {}\n",
                        text.empty() ? "" : "\n", each.name,
                        each.value.empty() ? "\"\"" : each.value, each.origin, declared.help,
                        declared.type, declared.allowed.empty() ? "" : ": ", declared.allowed,
                        declared.default_value.empty() ? "empty" : declared.default_value);
  }
  return text;
}

std::string as_json(const inventory& found) {
  using json = nlohmann::ordered_json;
  json all{{"version", PARLEY_VERSION}};
  for (const auto& [name, components] : found.frameworks) {
    all["components"][std::string(name)] = components;
  }
  for (const auto& [name, version, missing] : found.libraries) {
    json& entry = all["libraries"][name];
    entry["version"] = missing ? json() : json(version);
    if (!missing) continue;
    entry["code"] = missing->code;
    entry["reason"] = missing->reason;
    entry["remedy"] = missing->remedy;
  }
  for (const setting& each : found.parameters) {
    const detail::parameter_description declared = detail::describe(each.declared);
    all["parameters"][each.name] = {
        {"value", each.value},         {"origin", each.origin},
        {"type", declared.type},       {"default", declared.default_value},
        {"allowed", declared.allowed}, {"help", declared.help}};
  }
  // A file's name need not be UTF-8.
  return all.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

/// A module's library may log to standard output, from its loading until the exit. This sends all
/// that to standard error, and returns the real standard output.
detail::descriptor reserve_standard_output() {
  detail::descriptor reserved(
      checked(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "standard output"));
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  return reserved;
}

}  // namespace

int info(const info_request& request) {
  const detail::settings config = detail::load_settings(request.settings);
  const detail::descriptor output = reserve_standard_output();
  const inventory found =
      request.pattern.empty()
          ? inventory{list_frameworks(config), list_libraries(config), config.all()}
          : inventory{.parameters = detail::settings_matching(request.pattern, config)};
  const std::string text = request.json              ? as_json(found)
                           : request.pattern.empty() ? as_text(found)
                                                     : with_help(found.parameters);
  checked(::dprintf(output.get(), "%s", text.c_str()), "standard output");
  return 0;
}

}  // namespace parley::tool
