#pragma once

#include <functional>

#include "mpi/communicators/communicator.hpp"
#include "parley/other_jobs.hpp"

// How the ranks of two jobs come to have an intercommunicator.
namespace parley::mpi {

/// Collective. All get what `ask` returns on the root, or what it throws there.
std::string tell_from(const group& members, int root, const std::function<std::string()>& ask);

/// Collective on each side. `reach` runs on the root, and returns its end of a line to the other.
/// `error_class` is for what fails on the way.
MPI_Comm meet(MPI_Comm comm, int root, bool is_first, int error_class,
              const std::function<std::unique_ptr<experimental::line>()>& reach);

/// Collective, in `MPI_Init`. It does nothing unless the job was spawned.
void meet_parent();

void close_ports();

}  // namespace parley::mpi
