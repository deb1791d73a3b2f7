#include "config/outside_components.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>
#include <sstream>

#include "base/files.hpp"
#include "base/spelling.hpp"
#include "config/module.hpp"
#include "parley/component.hpp"

namespace parley {
namespace detail {

const parameter<std::string> component_path{
    .name = "component_path",
    .default_value = "",
    .help =
        "Folders, separated by colons, with your own components: `progress-NAME.so`, "
        "`transport-NAME.so`, `collective-NAME.so` or `balancer-NAME.so`."};

namespace {

/// A component's name is a view, and an abandoned probe may use it at any time.
std::string_view kept_for_good(std::string text) {
  static auto& all = *new std::set<std::string>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return *all.insert(std::move(text)).first;
}

// The version is read from the file: a stale module may crash in its constructors, as it is loaded.
template <class Interface>
any_component load_component(const std::string& path, std::string_view name) {
  const auto refuse = [&](std::string_view code, const std::string& why, std::string remedy) {
    return failure({fmt::format("component.{}", code), path + ' ' + why, std::move(remedy)});
  };
  const std::string version = interface_version_in(read_file(path));
  if (version.empty())
    throw refuse("not_a_module", "holds no component", "end its source with PARLEY_COMPONENT");
  if (version != module_version()) {
    throw refuse(
        "wrong_version",
        fmt::format("was built for Parley {:.40}, and this is {}", version, module_version()),
        "build it again, against this Parley");
  }
  void* const handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this text for each thread.
    throw refuse("no_library", fmt::format("cannot be loaded: {}", ::dlerror()), "");
  }
  const auto* const framework =
      static_cast<const std::string_view*>(::dlsym(handle, "parley_framework"));
  const auto* const declared =
      static_cast<const component<Interface>* const*>(::dlsym(handle, "parley_component"));
  if (framework == nullptr || declared == nullptr || *framework != Interface::framework ||
      (*declared)->name != name) {
    throw refuse("wrong_name", fmt::format("does not hold {}/{}", Interface::framework, name),
                 "name the file after its component's framework and name");
  }
  return erase_type(**declared);
}

template <class Interface>
void add_if_of(std::vector<any_component>& known, const std::filesystem::path& file) {
  const std::string prefix = std::string{Interface::framework} + '-';
  const std::string stem = file.stem();
  if (file.extension() != ".so" || !stem.starts_with(prefix)) return;
  const std::string_view name = kept_for_good(stem.substr(prefix.size()));
  const bool is_taken = std::ranges::any_of(known, [&](const any_component& each) {
    return each.framework == Interface::framework && each.name == name;
  });
  if (is_taken || name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string_view::npos) {
    throw failure({"setting.bad_component",
                   fmt::format("component_path: the name of {} is {}", file.string(),
                               is_taken ? "taken" : "not of small letters, digits and underscores"),
                   "Rename the component and its file."});
  }
  const auto add_broken = [&](const finding& cause) {
    known.push_back({.framework = Interface::framework,
                     .name = name,
                     .probe =
                         [cause](const probe_context&) {
                           return decline{cause.code, cause.reason, cause.remedy};
                         },
                     .activate = [cause](const activation&) -> std::unique_ptr<instance> {
                       throw failure(cause);
                     },
                     .is_unloaded = true});
  };
  try {
    known.push_back(load_component<Interface>(file, name));
  } catch (const failure& failed) {
    add_broken(failed.cause);
  } catch (const std::system_error& cause) {
    add_broken({"component.not_a_module", cause.what()});
  }
}

const any_component& transport_named(std::string_view name, const settings& config) {
  for (const any_component& each : config.known()) {
    if (each.framework == transport::framework && each.name == name) return each;
  }
  throw failure({"component.no_transport", "there is no transport " + quoted_briefly(name),
                 "`parley info` lists them"});
}

}  // namespace

std::string interface_version_in(const std::string& contents) {
  constexpr std::string_view mark = PARLEY_INTERFACE_MARK;
  const std::size_t found = contents.find(mark);
  return found == std::string::npos ? "" : contents.c_str() + found + mark.size();
}

void add_outside_components(std::vector<any_component>& known, std::string_view folders) {
  std::istringstream list{std::string{folders}};
  std::set<std::filesystem::path> seen;
  for (std::string entry; std::getline(list, entry, ':');) try {
      if (trimmed(entry).empty()) continue;
      const auto [folder, is_new] = seen.insert(std::filesystem::canonical(trimmed(entry)));
      if (!is_new) continue;
      // Sorted, so that all ranks give equal answers.
      for (const auto& file :
           std::set<std::filesystem::path>(std::filesystem::directory_iterator(*folder), {})) {
        add_if_of<progress>(known, file);
        add_if_of<transport>(known, file);
        add_if_of<collective_algorithm>(known, file);
        add_if_of<balancer>(known, file);
      }
    } catch (const std::filesystem::filesystem_error& cause) {
      throw failure({"setting.bad_folder",
                     fmt::format("component_path: cannot read the folder '{}': {}", entry,
                                 cause.code().message()),
                     "Name the folder that holds the modules."});
    }
}

}  // namespace detail

experimental::answer experimental::probe_transport(std::string_view name,
                                                   const probe_context& context) try {
  const detail::any_component& inner = detail::transport_named(name, context.config);
  probe_context by_name = context;
  by_name.named = true;
  if (inner.prepare) inner.prepare(by_name);
  return inner.probe(by_name);
} catch (const failure& failed) {
  return decline{failed.cause.code, failed.cause.reason, failed.cause.remedy};
}

std::unique_ptr<experimental::transport> experimental::activate_transport(std::string_view name,
                                                                          const activation& given) {
  return std::unique_ptr<transport>(static_cast<transport*>(
      detail::transport_named(name, given.config).activate(given).release()));
}

}  // namespace parley
