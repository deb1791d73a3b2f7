#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "parley/component/parameter.hpp"

namespace parley::detail {

class parameter_catalogue;
struct any_component;

/// One parameter as `parley info` and `parley explain` show it.
struct setting {
  std::string name;  ///< In full: `transport.tcp.interfaces`.
  any_parameter declared;
  std::string value;   ///< As a user would write it.
  std::string origin;  ///< `default`, `job.toml:3`, `PARLEY_VERBOSE`, `--set`, `--mca`, …
  bool is_set;
};

/// The value of every parameter, and where it came from. Constant once the runtime starts.
class settings {
 public:
  /// All defaults. It knows no names, so `all` is empty.
  settings() = default;
  explicit settings(std::shared_ptr<const parameter_catalogue> names) : names_(std::move(names)) {}

  template <class T>
  const T& operator[](const parameter<T>& declared) const {
    if constexpr (is_parameter_type<T>) {  // Otherwise `parameter` has asserted.
      const auto found = given_.find(&declared);
      if (found != given_.end()) return std::get<T>(found->second.value);
    }
    return declared.default_value;
  }

  /// Whether the user gave a value, even one equal to the default.
  [[nodiscard]] bool is_set(any_parameter declared) const { return given_.contains(declared); }

  void set(any_parameter declared, parameter_value value, std::string origin) {
    given_[declared] = {std::move(value), std::move(origin)};
  }

  /// The user's list of components for a framework; empty if there is none. Its names are valid.
  [[nodiscard]] const name_list& components(std::string_view framework) const;

  /// The most specific level that is set for `framework/component`, `framework` or any other
  /// origin, such as the empty one, which has the global level.
  [[nodiscard]] int verbosity(std::string_view origin) const;

  /// The components of this build, and those that `component_path` adds.
  [[nodiscard]] const std::vector<any_component>& known() const;

  /// Every parameter: the global ones, and then framework by framework.
  [[nodiscard]] std::vector<setting> all() const;

 private:
  struct entry {
    parameter_value value;
    std::string origin;
  };

  template <class T>
  const T* given(std::string_view name) const;

  std::shared_ptr<const parameter_catalogue> names_;
  std::map<any_parameter, entry> given_;
};

}  // namespace parley::detail
