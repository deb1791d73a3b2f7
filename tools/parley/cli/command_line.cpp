#include "cli/command_line.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <algorithm>

#include "base/spelling.hpp"
#include "cli/mpirun_spellings.hpp"

namespace parley::tool {
namespace {

using word_list = std::vector<std::string>;
using word_place = std::vector<std::string>::iterator;

bool is_option_word(const std::string& word) {
  return word.size() > 1 && word.front() == '-' && word != "--";
}

/// The end of an error about `word`, if one of the `known` is much like it.
std::string suggestion_for(const std::string& word, const word_list& known) {
  const std::string typed = detail::lower_case(word);
  const std::string_view nearest = detail::nearest_word(typed, {known.begin(), known.end()});
  return detail::edit_distance(typed, nearest) <= 1 + typed.size() / 4
             ? fmt::format("; did you mean {}?", nearest)
             : "";
}

[[noreturn]] void refuse_option(const CLI::App& command, const std::string& name) {
  word_list known;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& each : option->get_lnames()) known.push_back("--" + each);
  }
  throw CLI::ValidationError("there is no option " + detail::quoted_briefly(name) +
                             suggestion_for(name, known));
}

/// Checks the option at `place`, and returns the place after its values.
std::size_t pass_option(const CLI::App& command, word_list& words, std::size_t place) {
  respell_option(words, place, command.get_name() == "run");
  const std::string word = words[place++];
  // Only a count may follow its letter directly, as in `-n4`.
  if (word.size() > 2 && word.starts_with("-n") &&
      word.find_first_not_of("0123456789", 2) == std::string::npos)
    return place;
  const std::string name = word.substr(0, word.find('='));
  const bool is_bundle = !word.starts_with("--") && word.size() > 2;
  const CLI::Option* const option = is_bundle ? nullptr : command.get_option_no_throw(name);
  if (option == nullptr) refuse_option(command, name);
  const auto refuse_value = [&] { throw CLI::ValidationError(name + " lacks its value"); };
  if (word == name + '=') refuse_value();
  const int values = option->get_items_expected_min();
  for (int value = word == name ? 0 : 1; value < values; ++value, ++place) {
    // An empty word is most often a shell variable that is not set. `--mca btl ""` allows all.
    if (place == words.size() || (value == 0 && words[place].empty()) || words[place] == "--" ||
        (is_option_word(words[place]) && command.get_option_no_throw(words[place]) != nullptr)) {
      refuse_value();
    }
  }
  return place;
}

const CLI::App* subcommand_named(const CLI::App& app, const std::string& name) {
  word_list known{"help"};
  for (const CLI::App* each : app.get_subcommands(nullptr)) {
    if (each->check_name(name)) return each;
    known.push_back(each->get_name());
  }
  throw CLI::ValidationError("there is no command " + detail::quoted_briefly(name) +
                             suggestion_for(name, known));
}

std::vector<word_list> take_programs(word_list& words, word_place start, bool allows_several) {
  word_list program(start, words.end());
  words.erase(start, words.end());
  if (std::ranges::count(words, "-h") > 0) {
    throw CLI::ValidationError("-h asks for help, and cannot stand with a program to run");
  }
  if (program.front() == "--") return {{program.begin() + 1, program.end()}};
  if (!allows_several) return {program};
  std::vector<word_list> all(1);
  for (const std::string& word : program) {
    word == ":" && &word != &program.back() ? void(all.emplace_back()) : all.back().push_back(word);
  }
  return all;
}

}  // namespace

std::vector<word_list> prepare_words(const CLI::App& app, std::vector<std::string>& words) {
  const CLI::App* command = &app;
  for (std::size_t place = 0; place < words.size();) {
    if (is_option_word(words[place])) {
      place = pass_option(*command, words, place);
    } else if (command->get_name() == "run" || command->get_name() == "exec") {
      // After a colon `app` is itself the command, and the words have been split already.
      return take_programs(words, words.begin() + static_cast<std::ptrdiff_t>(place),
                           command->get_name() == "run" && command != &app);
    } else if (words[place] == "--") {
      break;
    } else {
      if (command == &app) command = subcommand_named(app, words[place]);
      ++place;
    }
  }
  return {};
}

}  // namespace parley::tool
