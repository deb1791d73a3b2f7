#pragma once

namespace parley::mpi {

/// Throws unless the call comes between `MPI_Init` and `MPI_Finalize`.
void require_running();

}  // namespace parley::mpi
