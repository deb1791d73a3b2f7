// `parley cc`, `c++` and `fortran`: the user's compiler, with what Parley's MPI library needs.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/environment.hpp"
#include "commands.hpp"
#include "exec.hpp"
#include "mpich_files.hpp"

namespace parley::tool {
namespace {

using word_list = std::vector<std::string>;

const char* variable_for(language source) {
  if (source == language::fortran) return "MPI_FC";
  return source == language::c ? "MPI_CC" : "MPI_CXX";
}

word_list compiler_for(language source) {
  std::istringstream text{std::string(detail::variable(variable_for(source)))};
  word_list words(std::istream_iterator<std::string>(text), {});
  if (!words.empty()) return words;
  if (source != language::fortran) return {source == language::c ? "cc" : "c++"};
  const std::string fitting = find_mpich_files().compiler;
  return {fitting.empty() ? "gfortran" : fitting};
}

struct compiler_flags {
  word_list compiling;
  word_list linking;
};

compiler_flags flags_for_own_header(bool is_portable) {
  const std::filesystem::path home = mpi_folder();
  const std::string libraries = is_portable ? home / "lib" : home.parent_path().parent_path();
  compiler_flags flags{{"-I" + (home / "include").string()},
                       {"-L" + libraries, "-Wl,-rpath," + libraries}};
  if (is_portable) {
    flags.linking.emplace_back("-lmpi_abi");
  } else {
    flags.linking.insert(flags.linking.end(), {"-lparley_mpi", "-lparley"});
  }
  return flags;
}

// The program needs Parley's libraries itself, and by an RPATH, so that the loader has them before
// MPICH's Fortran library asks for those names, whatever LD_LIBRARY_PATH holds.
compiler_flags flags_for_mpich_header(language source) {
  const mpich_files theirs = find_mpich_files();
  const std::string own = mpi_folder() + "/mpich";
  compiler_flags flags{{"-I" + theirs.headers},
                       {"-Wl,--disable-new-dtags", "-Wl,-rpath," + own, "-Wl,--no-as-needed",
                        own + "/libmpich.so", own + "/libmpi.so"}};
  if (source == language::cxx) flags.compiling.emplace_back("-DMPICH_SKIP_MPICXX");
  if (source != language::fortran) return flags;
  // With mpif.h, one routine takes buffers of any type.
  if (compiler_for(source).front().find("gfortran") != std::string::npos)
    flags.compiling.emplace_back("-fallow-argument-mismatch");
  flags.linking.push_back("-Wl,-rpath," + theirs.fortran_library.parent_path().string());
  flags.linking.push_back(theirs.fortran_library);
  // A compiler from conda has an older C library than the one that Parley was built with.
  flags.linking.emplace_back("-Wl,--allow-shlib-undefined");
  return flags;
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
  const bool is_portable = std::erase(arguments, "-mpi-abi") > 0;
  const bool is_for_mpich = std::erase(arguments, "-mpich-abi") > 0 || source == language::fortran;
  const auto [compiling, linking] =
      is_for_mpich ? flags_for_mpich_header(source) : flags_for_own_header(is_portable);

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

  // A build system may have put this wrapper's own name into the variable.
  constexpr const char* depth_variable = "PARLEY_WRAPPER_DEPTH";
  const int depth = detail::whole_number(detail::variable(depth_variable)).value_or(0);
  if (depth > 1)
    throw std::runtime_error(
        fmt::format("{} leads back to this wrapper; set it to a compiler", variable_for(source)));
  ::setenv(depth_variable, std::to_string(depth + 1).c_str(),
           1);  // NOLINT(concurrency-mt-unsafe): one thread
  ::execvp(command.front().c_str(), pointers_to(command).data());
  throw std::system_error(errno, std::generic_category(),
                          fmt::format("cannot run the compiler '{}' ({} chooses another)",
                                      command.front(), variable_for(source)));
}

}  // namespace parley::tool
