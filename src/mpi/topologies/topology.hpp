#pragma once

#include <vector>

#include "mpi/communicators/communicator.hpp"

namespace parley::mpi {

struct topology {
  int kind;  ///< `MPI_CART`, `MPI_GRAPH` or `MPI_DIST_GRAPH`.

  // This rank's neighbours, in the order of the parts of a collective. On a grid they are the lower
  // and the upper one of each dimension, and may be `MPI_PROC_NULL`.
  std::vector<int> sources = {};
  std::vector<int> destinations = {};

  std::vector<int> dimensions = {};
  std::vector<int> periods = {};

  std::vector<int> index = {};
  std::vector<int> edges = {};

  bool is_weighted = false;
  std::vector<int> source_weights = {};
  std::vector<int> destination_weights = {};
};

/// Throws unless `comm` has a topology of that kind.
const topology& topology_of(MPI_Comm comm, int kind);

/// Collective among the ranks of `made`, which may be `MPI_COMM_NULL` and is returned.
MPI_Comm with_topology(MPI_Comm made, topology shape);

/// Copies as many of `values` as the program has room for.
void give_list(const std::vector<int>& values, int* to, int room, const char* argument);

}  // namespace parley::mpi
