#include "config/parameter_names.hpp"

#include <algorithm>

#include "base/spelling.hpp"

namespace parley::detail {
namespace {

std::string folded(std::string_view spelling) {
  std::string name = lower_case(trimmed(spelling));
  std::replace_if(
      name.begin(), name.end(), [](char each) { return each == '.' || each == '-'; }, '_');
  return name;
}

/// Forgetting the front of a name, as in `tcp.interfaces`, counts as one mistake.
std::size_t mistakes(const std::string& typed, std::string_view name) {
  const std::string known = folded(name);
  return known.ends_with('_' + typed) ? 1 : edit_distance(typed, known);
}

}  // namespace

std::string variable_for(std::string_view name) {
  std::string variable = folded(name);
  for (char& letter : variable) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return std::string(variable_prefix) + variable;
}

std::optional<parameter_alias> resolve_name(std::string_view spelling,
                                            const parameter_catalogue& names) {
  const std::string typed = folded(spelling);
  for (const auto& [name, declared] : names.entries()) {
    if (typed == folded(name) || (names.is_framework(name) && typed == name + "_components")) {
      return parameter_alias{name, name};
    }
  }
  for (const parameter_alias& alias : parameter_aliases) {
    if (typed == alias.spelling) return alias;
  }
  return std::nullopt;
}

std::string_view nearest_name(std::string_view spelling, const parameter_catalogue& names) {
  std::vector<std::string_view> known;
  for (const auto& entry : names.entries()) known.emplace_back(entry.name);
  for (const parameter_alias& alias : parameter_aliases) {
    if (names.find(alias.name) != nullptr) known.push_back(alias.spelling);
  }
  const std::string typed = folded(spelling);
  return *std::min_element(known.begin(), known.end(), [&](auto left, auto right) {
    return mistakes(typed, left) < mistakes(typed, right);
  });
}

std::vector<setting> settings_matching(std::string_view spelling, const settings& config) {
  const parameter_catalogue names(config.known());
  const std::optional<parameter_alias> alias = resolve_name(spelling, names);
  const std::string wanted = folded(alias ? alias->name : spelling);
  std::vector<setting> found = config.all();
  std::erase_if(found, [&](const setting& each) {
    return folded(each.name).find(wanted) == std::string::npos;
  });
  if (!found.empty()) return found;
  throw failure({"setting.unknown_name",
                 "no parameter has " + quoted_briefly(spelling) + " in its name",
                 fmt::format("Did you mean '{}'? `parley info` lists all parameters.",
                             nearest_name(spelling, names))});
}

bool is_only_of_open_mpi(std::string_view spelling, std::string_view value) {
  const std::string typed = lower_case(trimmed(spelling));
  const std::string_view area = std::string_view(typed).substr(0, typed.find('_'));
  if (typed == "mtl") return trimmed(value).starts_with('^');
  const auto is_much_like = [&](const parameter_alias& alias) {
    const std::size_t tolerated = alias.spelling.size() > 16 && !typed.ends_with("_v6") ? 2
                                  : alias.spelling.size() > 3                           ? 1
                                                                                        : 0;
    return alias.spelling.starts_with(area) && edit_distance(typed, alias.spelling) <= tolerated;
  };
  if (area == "memory" || std::ranges::any_of(parameter_aliases, is_much_like)) return false;
  return std::ranges::count(absent_frameworks, area) + std::ranges::count(open_mpi_areas, area) !=
         0;
}

bool is_of_unloaded_component(std::string_view spelling, const parameter_catalogue& names) {
  return std::ranges::any_of(names.components(), [typed =
                                                      folded(spelling)](const any_component& each) {
    return each.is_unloaded && typed.starts_with(fmt::format("{}_{}_", each.framework, each.name));
  });
}

bool resembles_a_name(std::string_view spelling, const parameter_catalogue& names) {
  const std::string typed = folded(spelling);
  if (names.is_framework(typed.substr(0, typed.find('_')))) return true;
  return std::any_of(names.entries().begin(), names.entries().end(), [&](const auto& entry) {
    const std::size_t tolerated = entry.name.size() < 8 ? 1 : 2;
    return edit_distance(typed, folded(entry.name)) <= tolerated;
  });
}

}  // namespace parley::detail
