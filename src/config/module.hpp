#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "parley/component/settings.hpp"

// A component that needs an outside library has two parts. Its front is in libparley, and decides
// whether the library is worth loading. Its module links that library, and is loaded at run time.
// libparley is the same whichever modules are built, so they can be packaged and added separately.
namespace parley::detail {

/// Belongs to no component, so its name has no prefix.
extern const parameter<std::string> module_folder;

/// Where libparley is, with a slash at the end.
std::string library_folder();

/// The release, and a digest of the headers that a module is built against.
std::string_view module_version() noexcept;

/// What a module defines, as `extern "C" const module_exports parley_module`.
struct module_exports {
  const char* parley_version;  ///< `PARLEY_MODULE_VERSION`. It must stay the first field.
  const void* entry;           ///< A table of functions, of a type that the front declares.
  std::string (*library_version)();
};

/// A front's handle on its module. Define it at namespace scope.
class loadable_module {
 public:
  struct description {
    std::string_view name;     ///< Of the file `NAME.so`, and the start of finding codes.
    std::string_view library;  ///< As users know it: `libibverbs`.
    std::string_view package;  ///< Debian's, with the library's headers.
  };

  explicit loadable_module(description given) noexcept;
  loadable_module(const loadable_module&) = delete;
  loadable_module& operator=(const loadable_module&) = delete;

  /// Loads the module, for good. Any thread may call it, any number of times. Throws `failure` with
  /// the code `NAME.no_module`, `NAME.no_library` or `NAME.wrong_version`.
  [[nodiscard]] const module_exports& load(const settings& config) const;

  template <class Entry>
  [[nodiscard]] const Entry& entry(const settings& config) const {
    return *static_cast<const Entry*>(load(config).entry);
  }

  /// Throws as `load` does if the module's file is not there, but loads nothing.
  void check_installed(const settings& config) const;

  /// The modules of all components, built or not, by name.
  static std::vector<const loadable_module*> all();

  const description about;

 private:
  [[nodiscard]] std::string file(const settings& config) const;

  const loadable_module* next_;
};

}  // namespace parley::detail
