#include "sweep/plan_entries.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/spelling.hpp"
#include "config/parameter_names.hpp"
#include "config/settings_file.hpp"
#include "sweep/plan_text.hpp"

namespace parley::tool::sweeps {

plan_entries::plan_entries(std::string path)
    : path_(std::move(path)), parameters_(detail::known_components()) {}

/// Strict TOML comes first, so that a list keeps the name that its file gives it.
toml::table plan_entries::parse() {
  const std::string text = detail::read_toml_text(path_);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error&) {
    has_renamed_lists_ = true;
    return toml::parse(with_lists_renamed(text));
  }
}

std::string plan_entries::origin_of(const entry& given) const {
  return fmt::format("{}:{}", path_, std::max(given.value->source().begin.line, 1U));
}

void plan_entries::refuse(const entry& given, const std::string& why, std::string remedy) const {
  throw detail::failure({"sweep.bad_file",
                         fmt::format("{}: {} {}", origin_of(given), given.key, why),
                         std::move(remedy)});
}

entries plan_entries::entries_of(const toml::table& table,
                                 const std::vector<std::string_view>& known) const {
  entries found;
  for (const auto& [key, value] : table) {
    const entry given{detail::lower_case(detail::trimmed(key.str())), &value};
    if (std::ranges::count(known, given.key) == 0) {
      refuse({detail::quoted_briefly(key.str()), &value}, "is no key that can stand here",
             fmt::format("Did you mean '{}'?", detail::nearest_word(given.key, known)));
    }
    if (!found.emplace(given.key, given).second) refuse(given, "is given twice");
  }
  return found;
}

std::vector<entry> plan_entries::items_of(const entry& given) const {
  const toml::array* const list = given.value->as_array();
  if (list == nullptr) return {given};
  if (list->empty())
    refuse(given, "is empty, and so the grid is", "Give it a value, or leave it out.");
  std::vector<entry> items;
  for (const toml::node& each : *list) items.push_back({given.key, &each});
  return items;
}

std::string plan_entries::text_of(const entry& given) const {
  const toml::node& value = *given.value;
  if (const auto* const whole = value.as_integer()) return std::to_string(whole->get());
  if (const auto* const real = value.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* const flag = value.as_boolean()) return flag->get() ? "true" : "false";
  if (!value.is_string()) refuse(given, "must be a text or a number");
  if (value.as_string()->get().find('\0') != std::string::npos)
    refuse(given, "has a null character");
  return value.as_string()->get();
}

std::string plan_entries::setting_in(const entry& given) const {
  const toml::array* const list = given.value->as_array();
  if (list == nullptr) return text_of(given);
  std::vector<std::string> words;
  for (const toml::node& each : *list) words.push_back(text_of({given.key, &each}));
  return detail::joined(words, ",");
}

/// The same for all spellings of a parameter.
std::string plan_entries::parameter_meant_by(const std::string& spelling) const {
  const auto alias = detail::resolve_name(spelling, parameters_);
  return detail::variable_for(alias ? alias->name : spelling);
}

/// Dotted keys, which TOML takes for tables, are joined again.
void plan_entries::collect(std::vector<entry>& found, const entry& table,
                           const std::string& prefix) const {
  if (!table.value->is_table()) refuse(table, "must be a table");
  for (const auto& [key, value] : *table.value->as_table()) {
    std::string name = prefix + std::string(detail::trimmed(key.str()));
    if (value.is_table()) {
      collect(found, {table.key, &value}, name + '.');
      continue;
    }
    if (table.key == "parameters") {
      name = detail::lower_case(name);
      if (has_renamed_lists_ && key.str().ends_with(list_suffix))
        name.resize(name.size() - list_suffix.size());
    }
    found.push_back({name, &value});
  }
}

entries plan_entries::table_in(const std::vector<entries>& sources, const std::string& key) {
  entries by_meaning;
  for (const entries& source : sources) {
    if (!source.contains(key)) continue;
    std::vector<entry> in_order;
    collect(in_order, source.at(key));
    std::ranges::sort(in_order, [](const entry& left, const entry& right) {
      return left.value->source().begin < right.value->source().begin;
    });
    std::set<std::string> seen;
    for (const entry& each : in_order) {
      const std::string meant = key == "parameters" ? parameter_meant_by(each.key) : each.key;
      if (!seen.insert(meant).second) warn_of_loss(by_meaning.at(meant), each);
      by_meaning[meant] = each;
    }
  }
  entries found;
  for (const auto& [meant, given] : by_meaning) found[given.key] = given;
  return found;
}

void plan_entries::warn_of_overridden(const entries& environment, const entries& parameters) {
  for (const auto& [name, given] : parameters) {
    const auto variable = environment.find(detail::variable_for(name));
    if (variable != environment.end()) warn_of_loss(variable->second, given);
  }
}

void plan_entries::warn_of_loss(const entry& lost, const entry& kept) {
  warnings_.insert(fmt::format("{}: {} has no effect, because {} in line {} sets the same",
                               origin_of(lost), detail::quoted_briefly(lost.key),
                               detail::quoted_briefly(kept.key), kept.value->source().begin.line));
}

}  // namespace parley::tool::sweeps
