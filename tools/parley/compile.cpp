// `parley cc` and `parley c++`: the user's compiler, with what Parley's MPI library needs.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "commands.hpp"
#include "config/module.hpp"

namespace parley::tool {
namespace {

using word_list = std::vector<std::string>;

word_list compiler_for(language source) {
  const char* const chosen = std::getenv(source == language::c ? "MPI_CC" : "MPI_CXX");
  std::istringstream text(chosen != nullptr ? chosen : "");
  const word_list words(std::istream_iterator<std::string>(text), {});
  return !words.empty() ? words : word_list{source == language::c ? "cc" : "c++"};
}

/// In the form that both a shell and CMake's FindMPI read: an option's letter stays outside.
std::string for_a_shell(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("+,-./:=@_").find(static_cast<char>(letter)) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  const std::size_t outside = word.starts_with("-Wl,")                           ? 4
                              : word.starts_with("-I") || word.starts_with("-L") ? 2
                                                                                 : 0;
  std::string text = word.substr(0, outside) + '"';
  for (const char letter : word.substr(outside)) {
    if (std::string_view("\"$\\`").find(letter) != std::string::npos) text += '\\';
    text += letter;
  }
  return text + '"';
}

int show_words(const word_list& words) {
  for (const std::string& each : words)
    fmt::print("{}{}", &each == words.data() ? "" : " ", for_a_shell(each));
  fmt::print("\n");
  return 0;
}

}  // namespace

int compile(language source, word_list arguments) {
  const std::string libraries = std::filesystem::canonical(detail::library_folder());
  const word_list compiling{"-I" + libraries + "/parley/mpi/include"};
  const std::string standard = libraries + "/parley/mpi/lib";
  const word_list linking =
      std::erase(arguments, "-mpi-abi") > 0
          ? word_list{"-L" + standard, "-Wl,-rpath," + standard, "-lmpi_abi"}
          : word_list{"-L" + libraries, "-Wl,-rpath," + libraries, "-lparley_mpi", "-lparley"};

  // The questions that build systems put to Open MPI's and MPICH's wrappers.
  const auto asks = [&](const std::string& question) {
    return std::erase(arguments, "-" + question) + std::erase(arguments, "--" + question) > 0;
  };
  if (asks("showme:compile")) return show_words(compiling);
  if (asks("showme:link")) return show_words(linking);
  if (asks("showme:version")) return show_words({"Parley", PARLEY_VERSION});
  const bool shows = asks("show") || asks("showme");

  const auto has_any = [&](auto is_meant) { return std::ranges::any_of(arguments, is_meant); };
  const bool has_input = shows || has_any([](const std::string& word) {
                           return word == "-" || !word.starts_with('-');
                         });
  const bool stops_early = has_any([](const std::string& word) {
    return word == "-c" || word == "-S" || word == "-E" || word == "-M" || word == "-MM" ||
           word == "-fsyntax-only";
  });
  word_list command = compiler_for(source);
  for (const word_list& more :
       {compiling, arguments, has_input && !stops_early ? linking : word_list{}}) {
    command.insert(command.end(), more.begin(), more.end());
  }
  if (shows) return show_words(command);

  std::vector<char*> pointers(command.size() + 1);
  std::ranges::transform(command, pointers.begin(), [](std::string& word) { return word.data(); });
  ::execvp(pointers.front(), pointers.data());
  throw std::system_error(
      errno, std::generic_category(),
      fmt::format("cannot run the compiler '{}' (MPI_CC and MPI_CXX choose another)",
                  command.front()));
}

}  // namespace parley::tool
