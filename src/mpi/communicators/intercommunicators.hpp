#pragma once

#include "mpi/communicators/communicator.hpp"
#include "mpi/communicators/groups.hpp"

namespace parley::mpi {

/// Collective in `all`, whose order each side keeps. One side says that it `is_first`, and the
/// other does not.
MPI_Comm make_intercommunicator(const group& all, bool is_first, const heritage& from);

/// The groups of an intercommunicator, in an order that both sides share, and back.
std::vector<group> groups_of_sides(const communicator& owner);
void set_sides(communicator& owner, const std::vector<group>& formed, bool is_first);

MPI_Comm split_sides(const communicator& parent, int colour, int key);

process_list remote_processes(const communicator& owner);

}  // namespace parley::mpi
