#include "sweep/software.hpp"

#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/spelling.hpp"
#include "config/outside_components.hpp"

namespace parley::tool::sweeps {
namespace {

std::vector<std::filesystem::path> folders_in(const std::string& list) {
  std::vector<std::filesystem::path> folders;
  std::istringstream text(list);
  for (std::string each; std::getline(text, each, ':');) {
    if (!detail::trimmed(each).empty()) folders.emplace_back(detail::trimmed(each));
  }
  return folders;
}

/// Leaves out the folder, so that a sweep may be moved.
bool is_same_module(const json& one, const json& other) {
  const auto name_of = [](const json& module) {
    return std::filesystem::path(module.at("file").get<std::string>()).filename();
  };
  return one.at("hash") == other.at("hash") && name_of(one) == name_of(other);
}

std::string module_only_in(const json& modules, const json& others) {
  for (const json& each : modules) {
    const auto is_same = [&](const json& other) { return is_same_module(each, other); };
    if (std::none_of(others.begin(), others.end(), is_same)) return each.at("file");
  }
  return {};
}

}  // namespace

/// Null if it cannot be read, as a program may be that only other hosts have.
json software_inventory::identify(const std::filesystem::path& file) try {
  if (!std::filesystem::is_regular_file(file)) return {};
  const std::filesystem::path real = std::filesystem::canonical(file);
  json& identity = known_[{real, std::filesystem::last_write_time(real)}];
  if (identity.is_null()) {
    const std::string contents = detail::read_file(real);
    identity = {{"file", real.string()}, {"bytes", contents.size()}, {"hash", hash_of(contents)}};
    if (file.extension() == ".so") identity["built_for"] = detail::interface_version_in(contents);
  }
  return identity;
} catch (const std::system_error&) {
  return {};
}

json software_inventory::identify_command(const std::string& name, const point& cell) {
  if (name.find('/') != std::string::npos) return identify(name);
  const std::string inherited{detail::variable("PATH")};
  const auto own = cell.environment.find("PATH");
  for (const auto& folder : folders_in(own != cell.environment.end() ? own->second : inherited)) {
    if (::access((folder / name).c_str(), X_OK) == 0) return identify(folder / name);
  }
  return {};
}

json software_inventory::used_by(const point& cell, const std::string& component_path) {
  std::set<std::filesystem::path> modules;
  for (const std::filesystem::path& folder : folders_in(component_path)) {
    std::error_code absent;
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder, absent)) {
      if (file.extension() == ".so") modules.insert(file);
    }
  }
  json used{{"components", json::array()}};
  for (const std::filesystem::path& each : modules) {
    const json identity = identify(each);
    if (identity.is_object() && !identity.value("built_for", "").empty())
      used["components"].push_back(identity);
  }
  if (!cell.launcher.empty())
    used["launcher_file"] = identify_command(cell.filled(cell.launcher.front()), cell);
  if (!cell.program.empty())
    used["program_file"] = identify_command(cell.filled(cell.program.front()), cell);
  return used;
}

std::string changed_file(const json& earlier, const json& later) {
  for (const char* key : {"program_file", "launcher_file"}) {
    const json was = earlier.value(key, json());
    const json is = later.value(key, json());
    if (was.is_object() && (!is.is_object() || is.at("hash") != was.at("hash")))
      return was.at("file");
  }
  if (!earlier.contains("components")) return {};
  const std::string gone = module_only_in(earlier.at("components"), later.at("components"));
  return gone.empty() ? module_only_in(later.at("components"), earlier.at("components")) : gone;
}

std::set<std::string> files_changed_during(const json& runs) {
  std::map<std::string, json> hashes;
  std::set<std::string> changed;
  for (const json& run : runs) {
    json files = run.value("components", json::array());
    for (const char* key : {"program_file", "launcher_file"})
      files.push_back(run.value(key, json()));
    for (const json& each : files) {
      if (!each.is_object()) continue;
      const std::string file = each.at("file");
      if (hashes.emplace(file, each.at("hash")).first->second != each.at("hash"))
        changed.insert(file);
    }
  }
  return changed;
}

}  // namespace parley::tool::sweeps
