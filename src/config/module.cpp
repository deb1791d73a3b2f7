#include "config/module.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "parley/component/finding.hpp"

namespace parley::detail {

const parameter<std::string> module_folder{
    .name = "module_folder",
    .default_value = "",
    .help = "Folder with the modules, such as ucx.so; empty for `parley` beside the library."};

namespace {

// Written only while the library's static objects are constructed.
constinit const loadable_module* newest_module = nullptr;

std::string build_option(std::string_view name) {
  std::string option = "PARLEY_WITH_";
  for (const unsigned char letter : name) option += static_cast<char>(std::toupper(letter));
  return option;
}

}  // namespace

std::string library_folder() {
  Dl_info library{};
  dladdr(static_cast<const void*>(&newest_module), &library);
  const std::string path = library.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

std::string_view module_version() noexcept { return PARLEY_MODULE_VERSION; }

loadable_module::loadable_module(description given) noexcept
    : about(given), next_(std::exchange(newest_module, this)) {}

std::vector<const loadable_module*> loadable_module::all() {
  std::vector<const loadable_module*> modules;
  for (const auto* each = newest_module; each != nullptr; each = each->next_) {
    modules.push_back(each);
  }
  std::sort(modules.begin(), modules.end(), [](const auto* left, const auto* right) {
    return left->about.name < right->about.name;
  });
  return modules;
}

std::string loadable_module::file(const settings& config) const {
  const std::string& folder = config[module_folder];
  return fmt::format("{}/{}.so", folder.empty() ? library_folder() + "parley" : folder, about.name);
}

void loadable_module::check_installed(const settings& config) const {
  const std::string path = file(config);
  if (::access(path.c_str(), F_OK) == 0) return;
  throw failure({.code = fmt::format("{}.no_module", about.name),
                 .reason = fmt::format("the module {} is missing", path),
                 .remedy = fmt::format("install {} and build Parley with -D{}=ON, or set "
                                       "module_folder to the folder that holds the module",
                                       about.package, build_option(about.name))});
}

const module_exports& loadable_module::load(const settings& config) const {
  check_installed(config);
  const std::string path = file(config);
  // Never closed: these libraries leave hooks and exit handlers in the process.
  void* const handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this text for each thread.
    const char* const cause = ::dlerror();
    throw failure({.code = fmt::format("{}.no_library", about.name),
                   .reason = fmt::format("the {} module cannot be loaded: {}", about.name, cause),
                   .remedy = fmt::format("install {} ({}), or add its folder to LD_LIBRARY_PATH",
                                         about.library, about.package)});
  }
  const auto* exports = static_cast<const module_exports*>(::dlsym(handle, "parley_module"));
  if (exports == nullptr || exports->parley_version != module_version()) {
    throw failure({.code = fmt::format("{}.wrong_version", about.name),
                   .reason = fmt::format("{} is not a module of Parley {}{}{}", path,
                                         module_version(), exports != nullptr ? " but of " : "",
                                         exports != nullptr ? exports->parley_version : ""),
                   .remedy = "use the modules that were built with this library"});
  }
  return *exports;
}

}  // namespace parley::detail
