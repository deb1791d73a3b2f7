#include "command_line.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <algorithm>

#include "base/spelling.hpp"

namespace parley::tool {
namespace {

using word_list = std::vector<std::string>;
using word_place = std::vector<std::string>::iterator;

bool is_option_word(const std::string& word) {
  return word.size() > 1 && word.front() == '-' && word != "--";
}

/// Only a count may follow its letter directly, as in `-n4`.
void refuse_bundle(const CLI::App& command, const std::string& word) {
  if (word.starts_with("--") || word.size() == 2) return;
  if (word.starts_with("-n") && word.find_first_not_of("0123456789", 2) == std::string::npos)
    return;
  const std::string meant = '-' + word.substr(0, word.find('='));
  throw CLI::ValidationError(fmt::format("there is no option {}{}", detail::quoted_briefly(word),
                                         command.get_option_no_throw(meant) != nullptr
                                             ? fmt::format("; did you mean {}?", meant)
                                             : ""));
}

/// Checks the option at `next`, and returns the word after its values.
word_place pass_option(const CLI::App& command, word_place next, word_place end) {
  std::string& word = *next++;
  if (word == "-np" || word == "-mca" || word == "-help") word.insert(0, "-");
  refuse_bundle(command, word);
  const std::string name = word.substr(0, word.find('='));
  const CLI::Option* const option = command.get_option_no_throw(name);
  if (option == nullptr) {
    if (!word.starts_with("--") && word.size() > 2) return next;
    throw CLI::ValidationError("there is no option " + detail::quoted_briefly(name));
  }
  const auto refuse_value = [&] { throw CLI::ValidationError(name + " lacks its value"); };
  if (word == name + '=') refuse_value();
  const int values = option->get_items_expected_min();
  for (int value = word == name ? 0 : 1; value < values; ++value, ++next) {
    // An empty word is most often a shell variable that is not set. `--mca btl ""` allows all.
    if (next == end || (value == 0 && next->empty()) || *next == "--" ||
        (is_option_word(*next) && command.get_option_no_throw(*next) != nullptr)) {
      refuse_value();
    }
  }
  return next;
}

std::vector<word_list> take_programs(word_list& words, word_place start) {
  word_list program(start, words.end());
  words.erase(start, words.end());
  if (std::ranges::count(words, "-h") > 0) {
    throw CLI::ValidationError("-h asks for help, and cannot stand with a program to run");
  }
  if (program.front() == "--") return {{program.begin() + 1, program.end()}};
  std::vector<word_list> all(1);
  for (const std::string& word : program) {
    word == ":" && &word != &program.back() ? void(all.emplace_back()) : all.back().push_back(word);
  }
  return all;
}

}  // namespace

std::vector<word_list> prepare_words(const CLI::App& app, std::vector<std::string>& words) {
  const CLI::App* command = &app;
  for (auto next = words.begin(); next != words.end();) {
    if (is_option_word(*next)) {
      next = pass_option(*command, next, words.end());
    } else if (command->get_name() == "run") {
      return take_programs(words, next);
    } else if (*next == "--") {
      break;
    } else if (command == &app) {
      const auto named =
          app.get_subcommands([&](const CLI::App* each) { return each->check_name(*next); });
      if (named.empty())
        throw CLI::ValidationError("there is no command " + detail::quoted_briefly(*next));
      command = named.front();
      ++next;
    } else {
      ++next;
    }
  }
  return {};
}

}  // namespace parley::tool
