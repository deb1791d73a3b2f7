#include "config/parameter_catalogue.hpp"

#include <algorithm>

#include "config/module.hpp"
#include "config/outside_components.hpp"
#include "config/runtime_parameters.hpp"
#include "parley/component/reporter.hpp"

namespace parley::detail {

parameter_catalogue::parameter_catalogue(const std::vector<any_component>& components)
    : components_(components) {
  add_verbosity("",
                "How much Parley says: -1 nothing, 0 warnings and errors, 10 selection, "
                "40 connections, 80 debugging.");
  for (const any_parameter declared : runtime_parameters::all()) add("", declared);
  add("", &module_folder);
  add("", &component_path);
  for (const any_parameter declared : layer_parameters("")) add("", declared);
  for (const any_component& each : components) {
    if (!is_framework(each.framework)) add_framework(each.framework, components);
  }
}

const parameter_catalogue::entry* parameter_catalogue::find(std::string_view name) const {
  const auto found = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const entry& each) { return each.name == name; });
  return found == entries_.end() ? nullptr : &*found;
}

bool parameter_catalogue::is_framework(std::string_view name) const {
  return std::any_of(lists_.begin(), lists_.end(),
                     [&](const auto& list) { return list.name == name; });
}

void parameter_catalogue::add(const std::string& prefix, any_parameter declared) {
  const std::string_view name = std::visit([](auto* each) { return each->name; }, declared);
  entries_.push_back({prefix + std::string(name), declared});
}

void parameter_catalogue::add_verbosity(const std::string& prefix, std::string_view help) {
  levels_.push_back({.name = "verbose",
                     .default_value = verbosity::normal,
                     .help = help,
                     .minimum = verbosity::silent,
                     .maximum = 100});
  add(prefix, &levels_.back());
}

void parameter_catalogue::add_framework(std::string_view framework,
                                        const std::vector<any_component>& components) {
  lists_.push_back({.name = framework,
                    .default_value = {},
                    .help = "Components that may be chosen: `a,b` only these, `^a,b` all others; "
                            "empty allows all."});
  parameter<name_list>& list = lists_.back();
  add("", &list);
  const std::string prefix = std::string(framework) + '.';
  add_verbosity(prefix, "If set, replaces `verbose` for this framework.");
  for (const any_parameter declared : layer_parameters(framework)) add("", declared);
  for (const any_component& each : components) {
    if (each.framework != framework) continue;
    list.choices.push_back(each.name);
    const std::string own_prefix = prefix + std::string(each.name) + '.';
    for (const any_parameter declared : each.parameters) add(own_prefix, declared);
    add_verbosity(own_prefix, "If set, replaces the framework's verbosity for this component.");
  }
}

}  // namespace parley::detail
