// Writes the tables of docs/parameters.md from the declarations.
//
//   parameter_reference PAGE           prints the page as it should be
//   parameter_reference PAGE --write   replaces it with that
#include <fmt/format.h>

#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "config/parameter_aliases.hpp"
#include "config/parameter_catalogue.hpp"
#include "config/parameter_text.hpp"

namespace parley::detail {
namespace {

std::string code(std::string_view text) { return text.empty() ? "" : fmt::format("`{}`", text); }

std::string row(const std::vector<std::string>& cells) {
  std::string line = "|";
  for (const std::string& cell : cells) {
    line += ' ';
    for (const char letter : cell) line += letter == '|' ? "\\|" : std::string(1, letter);
    line += " |";
  }
  return line + '\n';
}

std::string parameter_tables(const parameter_catalogue& names) {
  const std::string head = "| name | type | default | meaning |\n|---|---|---|---|\n";
  std::string text = "### The whole job\n\n" + head;
  for (const auto& [name, declared] : names.entries()) {
    if (name.ends_with(".verbose")) continue;  // The page describes them all at once.
    if (names.is_framework(name)) text += fmt::format("\n### `{}`\n\n{}", name, head);
    const auto [type, default_value, allowed, help] = describe(declared);
    text += row({code(name), fmt::format("{}{}{}", type, allowed.empty() ? "" : ": ", allowed),
                 code(default_value), std::string(help)});
  }
  return text;
}

std::string alias_table(const parameter_catalogue& names) {
  std::string text = "| Open MPI | Parley |\n|---|---|\n";
  for (const auto& [spelling, name, excludes] : parameter_aliases) {
    if (names.find(name) == nullptr) continue;
    text += row({code(spelling), code(name) + (excludes ? ", with `^`" : "")});
  }
  for (const auto& [framework, spelling, name] : component_aliases) {
    text += row({fmt::format("`{}` in the list for `{}`", spelling, framework), code(name)});
  }
  return text;
}

void fill(std::string& page, std::string_view part, const std::string& text) {
  const std::string opening = fmt::format("<!-- generated: {} -->\n", part);
  const std::size_t start = page.find(opening);
  const std::size_t end = page.find("<!-- end -->", start);
  if (end == std::string::npos) throw std::runtime_error("the page lacks " + opening);
  page.replace(start, end - start, opening + text);
}

std::string current_page(const std::string& path) {
  std::ostringstream stored;
  stored << std::ifstream(path).rdbuf();
  std::string page = stored.str();
  const parameter_catalogue names(known_components());
  fill(page, "aliases", alias_table(names));
  fill(page, "parameters", parameter_tables(names));
  return page;
}

}  // namespace
}  // namespace parley::detail

int main(int count, char** arguments) try {
  const bool writes = count == 3 && std::string_view(arguments[2]) == "--write";
  if (count != 2 && !writes) throw std::runtime_error("usage: parameter_reference PAGE [--write]");
  const std::string page = parley::detail::current_page(arguments[1]);
  if (!writes) {
    fmt::print("{}", page);
  } else if (!(std::ofstream(arguments[1]) << page << std::flush)) {
    throw std::runtime_error("cannot write the page");
  }
} catch (const std::exception& problem) {
  fmt::print(stderr, "parameter_reference: {}\n", problem.what());
  return 1;
}
