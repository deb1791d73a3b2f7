#include "sweep/command_names.hpp"

#include <algorithm>
#include <array>

#include "base/spelling.hpp"

namespace parley::tool::sweeps {
namespace {

constexpr std::array command_keys{"launcher", "program"};

using named_commands = std::map<bench::command, std::string>;

bench::command words_of(const json& run, const std::string& key) {
  bench::command words = run.value(key, bench::command{});
  if (words.empty()) return {"parley", key == "launcher" ? "run" : "bench"};
  return words;
}

bench::command peers_of(const json& run, const std::string& key) {
  return {key, run.at("label").get<std::string>(), run.at("benchmark").get<std::string>()};
}

std::string line_of(bench::command words) {
  for (std::string& word : words) {
    if (word.empty() || word.find_first_of(" \t\n\"") != std::string::npos)
      word = text_of_json(word);
  }
  return detail::joined(words, " ");
}

/// Those that another command lacks. A bare value keeps the option before it.
bench::command own_words(const bench::command& words, const named_commands& all) {
  const auto is_shared = [&](const std::string& word) {
    return std::ranges::all_of(
        all, [&](const auto& other) { return std::ranges::count(other.first, word) > 0; });
  };
  const auto is_bare = [](const std::string& word) { return word.find('=') == std::string::npos; };
  bench::command own;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& next = words[std::min(index + 1, words.size() - 1)];
    const bool has_own_value = words[index].starts_with('-') && is_bare(words[index]) &&
                               !next.starts_with('-') && is_bare(next) && !is_shared(next);
    if (has_own_value || !is_shared(words[index])) own.push_back(words[index]);
  }
  return own;
}

/// By their own words, or whole if that leaves one without a name or two with the same.
void name_apart(named_commands& all) {
  std::set<std::string> names;
  for (auto& [words, name] : all) {
    name = line_of(own_words(words, all));
    names.insert(name);
  }
  if (names.size() == all.size() && !names.contains("")) return;
  for (auto& [words, name] : all) name = line_of(words);
}

}  // namespace

std::string command_text(const json& run, const std::string& key) {
  return line_of(words_of(run, key));
}

command_names::command_names(const json& runs) {
  for (const json& run : runs) {
    for (const char* key : command_keys) names_[peers_of(run, key)].try_emplace(words_of(run, key));
  }
  for (auto& [peers, commands] : names_) name_apart(commands);
}

named_values command_names::of(const json& run) const {
  named_values differing;
  for (const char* key : command_keys) {
    const named_commands& commands = names_.at(peers_of(run, key));
    if (commands.size() > 1) differing[key] = commands.at(words_of(run, key));
  }
  return differing;
}

}  // namespace parley::tool::sweeps
