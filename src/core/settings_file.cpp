#include "core/settings_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/descriptor.hpp"
#include "core/spelling.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t largest_file = 1U << 20U;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

using assignments_by_line = std::multimap<toml::source_index, assignment>;

[[noreturn]] void refuse(std::string reason, std::string remedy = {}) {
  throw failure({"setting.bad_file", std::move(reason), std::move(remedy)});
}

std::string contents_of(const std::string& path) try {
  const descriptor file(
      checked(uninterrupted([&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }), "open"));
  std::string text;
  std::array<char, 4096> block{};
  while (const ssize_t size =
             checked(uninterrupted([&] { return ::read(file.get(), block.data(), block.size()); }),
                     "read")) {
    text.append(block.data(), static_cast<std::size_t>(size));
    if (text.size() > largest_file) refuse(fmt::format("{} is larger than 1 MiB", path));
  }
  return text;
} catch (const std::system_error& problem) {
  refuse(fmt::format("cannot read the settings file '{}': {}", path, problem.code().message()));
}

/// In TOML a key cannot be both a value and a table, but `transport = "tcp"` beside
/// `[transport.tcp]` is the natural thing to write. So such a line gets a key that no table has.
std::string with_lists_renamed(std::string_view text, const parameter_catalogue& names) {
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::string renamed;
  while (!text.empty() && !trimmed(text).starts_with('[')) {
    std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    const std::size_t equals = line.find('=');
    const std::string key = lower_case(trimmed(line.substr(0, equals)));
    if (equals != std::string_view::npos && names.is_framework(key) &&
        !trimmed(line.substr(equals + 1)).starts_with('{')) {
      renamed += fmt::format("\"{}.components\" ", key);
      line.remove_prefix(equals);
    }
    renamed += line;
  }
  return renamed.append(text);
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
        refuse(fmt::format("{}: no parameter takes a value of this kind", origin),
               "Write a string, a number, true, false or an array of strings.");
      }
      found.emplace(line, assignment{name, *value, origin});
    }
  }
  return found;
}

}  // namespace

std::vector<assignment> read_settings_file(const std::string& path,
                                           const parameter_catalogue& names) try {
  const toml::table root = toml::parse(with_lists_renamed(contents_of(path), names));
  std::vector<assignment> in_order;
  for (auto& [line, given] : flatten(root, path)) in_order.push_back(std::move(given));
  return in_order;
} catch (const toml::parse_error& problem) {
  refuse(fmt::format("{}:{}: {}", path, problem.source().begin.line, problem.description()),
         R"(The file is TOML, in UTF-8. Text and units need quotes: transport = "shm,tcp".)");
}

}  // namespace parley::detail
