#include "mpich_files.hpp"

#include <fmt/format.h>

#include <optional>
#include <sstream>

#include "base/environment.hpp"
#include "parley/component/finding.hpp"

namespace parley::tool {
namespace {

// Debian has a folder for each architecture, and other names.
std::optional<mpich_files> mpich_files_in(const std::filesystem::path& prefix) {
  const std::string architecture = PARLEY_LIBRARY_ARCHITECTURE;
  const std::vector<std::pair<std::string, std::string>> layouts{
      {"include", "lib/libmpifort.so"},
      {"include", "lib64/libmpifort.so"},
      {"include/" + architecture + "/mpich", "lib/" + architecture + "/libmpichfort.so"}};
  std::error_code unreadable;
  for (const auto& [headers, library] : layouts) {
    if (exists(prefix / headers / "mpif.h", unreadable) && exists(prefix / library, unreadable)) {
      const std::filesystem::path root = canonical(prefix);
      const std::filesystem::path compiler = root / "bin/gfortran";
      return mpich_files{root / headers, root / library, exists(compiler) ? compiler : ""};
    }
  }
  return std::nullopt;
}

}  // namespace

mpich_files find_mpich_files() {
  const std::string wanted(detail::variable("MPICH_PREFIX"));
  if (wanted.empty()) {
    std::istringstream folders(std::string(detail::variable("PATH")) + ":/usr/bin");
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (const auto found = mpich_files_in(std::filesystem::path(folder) / "..")) return *found;
    }
  } else if (const auto found = mpich_files_in(wanted)) {
    return *found;
  }
  throw detail::failure(
      {.code = "mpi.no_fortran",
       .reason = fmt::format("MPICH's headers and its Fortran library are not {}",
                             wanted.empty() ? "installed" : "in MPICH_PREFIX, " + wanted),
       .remedy = "Install libmpich-dev (Debian) or mpich (conda-forge), or set MPICH_PREFIX to the "
                 "folder that has include/mpif.h."});
}

}  // namespace parley::tool
