#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "parley/component/component.hpp"

namespace parley::detail {

/// A component of any framework.
struct any_component {
  std::string_view framework;
  std::string_view name;
  std::vector<any_parameter> parameters;
  std::function<void(const probe_context&)> prepare;  ///< May be empty.
  std::function<answer(const probe_context&)> probe;
  std::function<std::unique_ptr<instance>(const activation&)> activate;
  bool is_unloaded = false;  ///< Its module cannot be used, so its parameters are not known.
};

template <class Interface>
any_component erase_type(const component<Interface>& declared) {
  return {Interface::framework, declared.name,  declared.parameters,
          declared.prepare,     declared.probe, declared.activate};
}

/// Every component of this build. CMake writes the list from the `parley_component` lines.
const std::vector<any_component>& known_components();

/// The parameters of a framework as a whole, or for an empty name, of the layers that are none.
/// `runtime/` defines it.
std::vector<any_parameter> layer_parameters(std::string_view framework);

}  // namespace parley::detail
