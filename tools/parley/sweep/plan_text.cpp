#include "sweep/plan_text.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/spelling.hpp"
#include "config/settings_file.hpp"

namespace parley::tool::sweeps {
namespace {

/// A dotted key or a table's header, without brackets, quotes and spaces.
std::string plain_key(std::string_view text) {
  std::string key = detail::lower_case(text);
  std::erase_if(key, [](char each) {
    return std::string_view("[]\"' \t\r").find(each) != std::string_view::npos;
  });
  return key;
}

/// A line of a list of lists also begins with a bracket.
bool is_header(std::string_view line) {
  constexpr std::array tables{"axes", "environment", "experiment", "parameters"};
  const std::string key = plain_key(line);
  return detail::trimmed(line).starts_with('[') &&
         std::ranges::any_of(tables, [&](const char* each) { return key.starts_with(each); });
}

}  // namespace

std::string with_lists_renamed(const std::string& text) {
  const detail::parameter_catalogue names(detail::known_components());
  std::istringstream lines(text);
  std::string renamed;
  std::string table;
  for (std::string line; std::getline(lines, line); renamed += line + '\n') {
    if (is_header(line)) {
      table = plain_key(line.substr(0, line.find(']'))) + '.';
      continue;
    }
    const std::size_t last_word = line.substr(0, line.find('=')).rfind('.') + 1;
    const std::string parent = table + plain_key(line.substr(0, last_word));
    if (parent == "parameters." || parent == "experiment.parameters.")
      line.replace(last_word, line.size(),
                   detail::with_list_renamed(line.substr(last_word), names));
  }
  return renamed;
}

}  // namespace parley::tool::sweeps
