#pragma once

#include <string>
#include <system_error>
#include <vector>

namespace parley::tool {

/// The folder LIBDIR/parley/mpi.
std::string mpi_folder();

/// Changes `environment` so that programs get Parley in the place of their MPI.
void replace_mpi_in(std::vector<std::string>& environment);

/// Says why `program` could not be executed, and returns the status that a shell would.
int explain_exec_failure(const std::string& program, std::error_code cause);

/// For `exec`. It ends with a null pointer.
std::vector<char*> pointers_to(std::vector<std::string>& words);

/// As a shell gives it.
int status_for_exec_failure(std::error_code cause);

}  // namespace parley::tool
