#pragma once

#include <mpi.h>

#include <vector>

// MPI's groups are lists of ranks of the world, and need no communication.
namespace parley::mpi {

const std::vector<int>& ranks_of(MPI_Group group, const char* argument = "group");
MPI_Group make_group(std::vector<int> ranks);

/// The place of each of `ranks` in `list`, or `MPI_UNDEFINED`.
std::vector<int> translated(std::vector<int> ranks, const std::vector<int>& list);

/// `MPI_IDENT`, `MPI_SIMILAR` or `MPI_UNEQUAL`.
int compare(std::vector<int> left, std::vector<int> right);

}  // namespace parley::mpi
