#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "core/parameter.hpp"

namespace parley::detail {

/// The value of every parameter, and where it came from. Constant once the runtime starts.
class settings {
 public:
  template <class T>
  const T& operator[](const parameter<T>& declared) const {
    const auto found = given_.find(&declared);
    return found == given_.end() ? declared.default_value : std::get<T>(found->second.value);
  }

  /// Whether the user gave a value, even one equal to the default.
  [[nodiscard]] bool is_set(any_parameter declared) const { return given_.contains(declared); }

  void set(any_parameter declared, parameter_value value, std::string origin) {
    given_[declared] = {std::move(value), std::move(origin)};
  }

  /// The user's list of components for a framework.
  [[nodiscard]] const name_list& components(std::string_view framework) const;

 private:
  struct entry {
    parameter_value value;
    std::string origin;
  };
  std::map<any_parameter, entry> given_;
};

}  // namespace parley::detail
