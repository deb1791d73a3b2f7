#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hosts/placement.hpp"

// Where a job's hosts are named. A host that is named twice has the slots of both. Errors are
// `std::runtime_error`s that quote the place.
namespace parley::tool {

/// `a:4,b`.
void add_host_list(std::vector<host_slots>& hosts, std::string_view list);

/// Its lines are Open MPI's, `a slots=4 max_slots=8`, or MPICH's, `a:4`.
void add_hostfile(std::vector<host_slots>& hosts, const std::string& path);

/// Those of the Slurm job whose script or shell this runs in. Empty outside one, and for a rank.
std::vector<host_slots> allocated_hosts();

bool is_this_host(const std::string& name);

}  // namespace parley::tool
