#pragma once

#include <mpi.h>

#include <vector>

#include "mpi/point_to_point/buffers.hpp"
#include "parley/binding.hpp"

// MPI's groups are lists of processes, and need no communication.
namespace parley::mpi {

using process_list = std::vector<experimental::process_id>;

struct process_group {
  process_list all;
  shared_buffer session_buffer = {};  ///< Null unless it comes from a session.
};

const process_group& group_named(MPI_Group group, const char* argument = "group");
MPI_Group make_group(process_list all, shared_buffer session_buffer = {});

/// The place of each of `some` in `list`, or `MPI_UNDEFINED`.
std::vector<int> translated(const process_list& some, const process_list& list);
int own_rank_in(const process_list& list);

/// `MPI_IDENT`, `MPI_SIMILAR` or `MPI_UNEQUAL`.
int compare(process_list left, process_list right);

bool are_in_this_job(const process_list& all);

/// Collective among them. Threads that make groups of the same processes give different labels.
group group_from(const process_list& all, std::string_view label);

}  // namespace parley::mpi
