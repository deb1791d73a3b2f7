#include "sweep/software.hpp"

#include <unistd.h>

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

}  // namespace parley::tool::sweeps
