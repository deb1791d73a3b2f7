// `parley exec`: becomes a program that has Parley in the place of its MPI.
#include "exec.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "commands.hpp"
#include "config/module.hpp"

namespace parley::tool {
namespace {

/// The entry `NAME=...`, which is added if there is none.
std::string& entry_for(std::vector<std::string>& environment, const std::string& name) {
  const auto found = std::ranges::find_if(
      environment, [&](const std::string& each) { return each.starts_with(name + '='); });
  return found != environment.end() ? *found : environment.emplace_back(name + '=');
}

void add_to_list(std::string& entry, const std::string& item, std::string_view unless_it_has) {
  if (entry.find(unless_it_has) == std::string::npos)
    entry += (entry.ends_with('=') ? "" : ":") + item;
}

}  // namespace

std::string mpi_folder() {
  return std::filesystem::canonical(detail::library_folder()) / "parley/mpi";
}

void replace_mpi_in(std::vector<std::string>& environment) {
  // The loader would go on without it, and the program would run on its own MPI.
  const std::string auditor = mpi_folder() + "/replace.so";
  constexpr std::size_t longest_path = 254;
  if (::access(auditor.c_str(), R_OK) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot read " + auditor);
  if (auditor.find(':') != std::string::npos || auditor.size() > longest_path) {
    throw std::runtime_error(fmt::format(
        "the loader cannot take '{}': a path in LD_AUDIT has no colon, and at most {} characters",
        auditor, longest_path));
  }
  add_to_list(entry_for(environment, "LD_AUDIT"), auditor, auditor);

  // With an auditor, the loader sizes a thread's static storage before it has seen the libraries.
  add_to_list(entry_for(environment, "GLIBC_TUNABLES"), "glibc.rtld.optional_static_tls=32768",
              "optional_static_tls");

  // A wheel of mpi4py has a module for each ABI, and would go by the system's libmpi.so.
  std::string& wanted = entry_for(environment, "MPI4PY_MPIABI");
  if (wanted.ends_with('=')) wanted += "mpich";
}

int status_for_exec_failure(std::error_code cause) {
  return cause == std::errc::no_such_file_or_directory ? 127 : 126;
}

int explain_exec_failure(const std::string& program, std::error_code cause) {
  fmt::print(stderr, "parley: error: cannot run '{}': {}\n", program, cause.message());
  const int status = status_for_exec_failure(cause);
  if (cause != std::errc::no_such_file_or_directory || ::access(program.c_str(), X_OK) != 0)
    return status;
  if (program.find('/') == std::string::npos) {
    fmt::print(stderr, "  It is not on PATH. Did you mean ./{}?\n", program);
  } else {
    fmt::print(stderr, "  The file exists, but the interpreter that it names does not.\n");
  }
  return status;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

int exec(exec_request request) {
  std::vector<std::string> environment = detail::environment_for_ranks(request.settings);
  replace_mpi_in(environment);
  const std::string& name = request.program.front();
  ::execvpe(name.c_str(), pointers_to(request.program).data(), pointers_to(environment).data());
  return explain_exec_failure(name, {errno, std::generic_category()});
}

}  // namespace parley::tool
