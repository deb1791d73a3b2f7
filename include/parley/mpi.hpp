#pragma once

#include <mpi.h>

#include "parley/group.hpp"
#include "parley/runtime.hpp"

// For a program that uses Parley's MPI library and Parley's own interface. See docs/mpi.md.
namespace parley::mpi {

/// The runtime that MPI runs on: the program's own, if it had one at `MPI_Init`. Throws
/// `errc::closed` before that call, and after `MPI_Finalize`.
parley::runtime& runtime();

/// The group behind `comm`, with which it shares its messages and the order of its collectives.
/// Throws `errc::invalid_argument` unless `comm` is an intracommunicator.
group group_of(MPI_Comm comm);

}  // namespace parley::mpi
