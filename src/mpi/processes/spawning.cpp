#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "mpi/bindings/other_abis.hpp"
#include "mpi/processes/meeting.hpp"
#include "mpi/processes/startup.hpp"

namespace parley::mpi {
namespace {

namespace fs = std::filesystem;

/// The arguments of `MPI_Comm_spawn_multiple` that only its root gives.
struct spawn_arguments {
  int count;
  const char* const* commands;
  char** const* argvs;
  const int* maxprocs;
  const MPI_Info* infos;
};

/// A bare name is sought in the hint `path`, then on this process's `PATH`, and then in `folder`.
std::string find_command(const std::string& name, const fs::path& folder, const std::string& path) {
  const char* const inherited = std::getenv("PATH");
  std::istringstream places(name.find('/') != std::string::npos
                                ? "."
                                : fmt::format("{}:{}:.", path, inherited ? inherited : ""));
  for (std::string place; std::getline(places, place, ':');) {
    const fs::path tried = (folder / place / name).lexically_normal();
    if (!place.empty() && ::access(tried.c_str(), X_OK) == 0 && !fs::is_directory(tried))
      return tried;
  }
  refuse(MPI_ERR_SPAWN, "there is no program '{}' to run in {}", name, folder.string());
}

std::vector<experimental::program> programs_in(const spawn_arguments& given) {
  if (given.count < 1) refuse(MPI_ERR_ARG, "count is {}", given.count);
  std::vector<experimental::program> all;
  for (int index = 0; index < given.count; ++index) {
    MPI_Info info = (&at(given.infos, "array_of_info"))[index];
    const fs::path folder = fs::current_path() / exact_hint(info, "wdir");
    if (!fs::is_directory(folder)) refuse(MPI_ERR_SPAWN, "wdir '{}' is no folder", folder.string());
    const char* const name = (&at(given.commands, "array_of_commands"))[index];
    experimental::program& next = all.emplace_back(experimental::program{
        {find_command(&at(name, "command"), folder, exact_hint(info, "path"))},
        (&at(given.maxprocs, "array_of_maxprocs"))[index],
        folder});
    if (next.ranks < 1) refuse(MPI_ERR_ARG, "maxprocs is {}", next.ranks);
    char** words = given.argvs != MPI_ARGVS_NULL ? given.argvs[index] : MPI_ARGV_NULL;
    while (words != MPI_ARGV_NULL && *words != nullptr) next.command.emplace_back(*words++);
  }
  return all;
}

void spawn(const spawn_arguments& given, int root, MPI_Comm comm, MPI_Comm* intercomm,
           int* errcodes) {
  at(intercomm, "intercomm") = MPI_COMM_NULL;
  const group& members = intracommunicator_of(comm).members;
  std::int64_t wanted = 0;
  if (members.rank() == checked_rank(root, members, "root", MPI_ERR_ROOT) && given.maxprocs) {
    for (int index = 0; index < given.count; ++index) wanted += std::max(given.maxprocs[index], 0);
  }
  members.broadcast(root, wanted).get();
  if (errcodes != MPI_ERRCODES_IGNORE)
    std::fill_n(errcodes, wanted, other_abis::in_use().spawn_error);
  // Children that could not be met would end the job.
  if (!members.allreduce(experimental::can_join(), op::logical_and).get())
    refuse(MPI_ERR_SPAWN, "a rank has no lane left; end some connections, on both sides");
  *intercomm = meet(comm, root, true, MPI_ERR_SPAWN, [&] {
    experimental::port awaiting;
    experimental::spawn(programs_in(given), awaiting.name());
    return awaiting.accept(false);
  });
  if (errcodes != MPI_ERRCODES_IGNORE) std::fill_n(errcodes, wanted, MPI_SUCCESS);
}

}  // namespace

extern "C" {

int MPI_Comm_spawn(const char* command, char** argv, int maxprocs, MPI_Info info, int root,
                   MPI_Comm comm, MPI_Comm* intercomm, int* errcodes) {
  return guarded(__func__, comm, [&] {
    spawn({1, &command, &argv, &maxprocs, &info}, root, comm, intercomm, errcodes);
  });
}

int MPI_Comm_spawn_multiple(int count, char** commands, char*** argvs, const int* maxprocs,
                            const MPI_Info* infos, int root, MPI_Comm comm, MPI_Comm* intercomm,
                            int* errcodes) {
  return guarded(__func__, comm, [&] {
    spawn({count, commands, argvs, maxprocs, infos}, root, comm, intercomm, errcodes);
  });
}

int MPI_Comm_get_parent(MPI_Comm* parent) {
  return guarded(__func__, [&] {
    require_running();
    at(parent, "parent") = parent_communicator;
  });
}

}  // extern "C"
}  // namespace parley::mpi
