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
