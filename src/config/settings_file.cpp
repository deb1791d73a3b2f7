#include "config/settings_file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/files.hpp"
#include "base/libraries.hpp"
#include "base/spelling.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t largest_file = 1U << 20U;
// The parser recurses for each dot of a key, so a line without a limit could exhaust the stack.
constexpr std::size_t longest_line = 8192;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

using assignments_by_line = std::multimap<toml::source_index, assignment>;

[[noreturn]] void refuse_file(std::string reason, std::string remedy = {}) {
  throw failure({"setting.bad_file", std::move(reason), std::move(remedy)});
}

std::string contents_of(const std::string& path) try {
  return read_file(path, largest_file);
} catch (const std::system_error& problem) {
  if (problem.code() == std::errc::file_too_large) {
    refuse_file(fmt::format("{} is larger than 1 MiB", path));
  }
  refuse_file(fmt::format("cannot read the file '{}': {}", path, problem.code().message()));
}

/// The file as the parser gets it, line for line.
std::string prepared_text(const std::string& path, const parameter_catalogue& names) {
  std::istringstream lines(read_toml_text(path));
  std::string text;
  bool in_table = false;
  for (std::string line; std::getline(lines, line);) {
    in_table = in_table || trimmed(line).starts_with('[');
    text += (in_table ? line : with_list_renamed(line, names)) + '\n';
  }
  return text;
}

/// The value as it would be written after `--set`, if it can be.
std::optional<std::string> scalar_text(const toml::node& node) {
  if (const auto* const text = node.as_string()) return text->get();
  if (const auto* const flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* const number = node.as_integer()) return std::to_string(number->get());
  if (const auto* const number = node.as_floating_point()) return fmt::format("{}", number->get());
  return std::nullopt;
}

std::optional<std::string> value_text(const toml::node& node) {
  const auto* const array = node.as_array();
  if (array == nullptr) return scalar_text(node);
  std::vector<std::string> words;
  for (const toml::node& element : *array) {
    if (!element.is_string()) return std::nullopt;
    words.push_back(element.as_string()->get());
  }
  return joined(words, ",");
}

assignments_by_line flatten(const toml::table& root, const std::string& path) {
  assignments_by_line found;
  std::vector<std::pair<std::string, const toml::table*>> tables{{"", &root}};
  while (!tables.empty()) {
    const auto [prefix, table] = std::move(tables.back());
    tables.pop_back();
    for (const auto& [key, node] : *table) {
      const std::string name = prefix + std::string(key.str());
      if (node.is_table()) {
        tables.emplace_back(name + '.', node.as_table());
        continue;
      }
      const toml::source_index line = key.source().begin.line;
      const std::string origin = fmt::format("{}:{}", path, line);
      const auto value = value_text(node);
      if (!value) {
        refuse_file(fmt::format("{}: no parameter takes a value of this kind", origin),
                    "Write a string, a number, true, false or an array of strings.");
      }
      found.emplace(line, assignment{name, *value, origin});
    }
  }
  return found;
}

}  // namespace

std::string with_list_renamed(std::string_view line, const parameter_catalogue& names) {
  const std::size_t equals = line.find('=');
  std::string key = lower_case(trimmed(line.substr(0, equals)));
  const bool is_quoted =
      key.size() > 2 && key.front() == key.back() && (key.front() == '"' || key.front() == '\'');
  if (is_quoted) key = key.substr(1, key.size() - 2);
  const bool is_list = equals != std::string_view::npos && names.is_framework(key) &&
                       !trimmed(line.substr(equals + 1)).starts_with('{');
  return is_list ? fmt::format("\"{}.components\" {}", key, line.substr(equals))
                 : std::string(line);
}

std::string read_toml_text(const std::string& path) {
  std::string text = contents_of(path);
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.size() < longest_line) continue;
    refuse_file(fmt::format("{}:{}: the line is longer than {} bytes", path, number, longest_line));
  }
  return text;
}

std::vector<assignment> read_settings_file(const std::string& path,
                                           const parameter_catalogue& names) try {
  const toml::table root = toml::parse(prepared_text(path, names));
  std::vector<assignment> in_order;
  for (auto& [line, given] : flatten(root, path)) in_order.push_back(std::move(given));
  return in_order;
} catch (const toml::parse_error& problem) {
  refuse_file(fmt::format("{}:{}: {}", path, problem.source().begin.line, problem.description()),
              R"(The file is TOML, in UTF-8. Text and units need quotes: transport = "shm,tcp".)");
}

std::string toml_version() {
  return fmt::format("{}.{}.{}", TOML_LIB_MAJOR, TOML_LIB_MINOR, TOML_LIB_PATCH);
}

}  // namespace parley::detail
