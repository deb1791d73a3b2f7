#include "parley/component/settings.hpp"

#include <algorithm>

#include "config/parameter_catalogue.hpp"
#include "config/parameter_text.hpp"
#include "parley/component/reporter.hpp"

namespace parley::detail {

template <class T>
const T* settings::given(std::string_view name) const {
  const auto* const known = names_ ? names_->find(name) : nullptr;
  if (known == nullptr) return nullptr;
  const auto found = given_.find(known->declared);
  return found == given_.end() ? nullptr : std::get_if<T>(&found->second.value);
}

const name_list& settings::components(std::string_view framework) const {
  static const name_list everything;
  const auto* const list = given<name_list>(framework);
  return list != nullptr ? *list : everything;
}

const std::vector<any_component>& settings::known() const {
  return names_ ? names_->components() : known_components();
}

int settings::verbosity(std::string_view origin) const {
  std::string component(origin);
  std::replace(component.begin(), component.end(), '/', '.');
  const std::string framework(origin.substr(0, origin.find('/')));
  for (const auto& name :
       {component + ".verbose", framework + ".verbose", std::string("verbose")}) {
    if (const auto* const level = given<std::int64_t>(name)) return static_cast<int>(*level);
  }
  return verbosity::normal;
}

std::vector<setting> settings::all() const {
  std::vector<setting> list;
  if (!names_) return list;
  for (const auto& [name, declared] : names_->entries()) {
    if (const auto found = given_.find(declared); found != given_.end()) {
      list.push_back({name, declared, to_text(found->second.value), found->second.origin, true});
    } else if (name.ends_with(".verbose")) {
      const int inherited = verbosity(name.substr(0, name.find('.')));
      const bool differs = inherited != verbosity::normal;
      list.push_back(
          {name, declared, std::to_string(inherited), differs ? "inherited" : "default", false});
    } else {
      list.push_back({name, declared, describe(declared).default_value, "default", false});
    }
  }
  return list;
}

}  // namespace parley::detail
