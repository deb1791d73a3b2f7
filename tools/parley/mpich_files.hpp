#pragma once

#include <filesystem>
#include <string>

namespace parley::tool {

/// What Parley takes from an installed MPICH to build programs in Fortran.
struct mpich_files {
  std::string headers;  ///< The folder of `mpif.h`, the modules and `mpi.h`.
  std::filesystem::path fortran_library;

  /// The gfortran in the same prefix, if there is one. Another release cannot read the modules.
  std::string compiler;
};

/// Those under `$MPICH_PREFIX`, or else beside the first folder on `PATH` that has any, or else the
/// system's. Throws, and names the packages, if there are none.
mpich_files find_mpich_files();

}  // namespace parley::tool
