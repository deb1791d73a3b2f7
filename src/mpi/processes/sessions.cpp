// Sessions, and their two process sets.
#include <strings.h>

#include <algorithm>

#include "mpi/communicators/groups.hpp"
#include "mpi/environment/devices.hpp"
#include "mpi/processes/fork.hpp"
#include "mpi/processes/session.hpp"
#include "mpi/processes/startup.hpp"

namespace parley::mpi {
namespace {

constexpr std::array<const char*, 2> process_sets{"mpi://WORLD", "mpi://SELF"};
constexpr std::array thread_levels{"", "mpi_thread_single", "mpi_thread_funneled",
                                   "mpi_thread_serialized", "mpi_thread_multiple"};

process_list processes_in(MPI_Session session, const char* name) {
  session_of(session);
  const auto is_named = [&](std::size_t set) {
    return ::strcasecmp(&at(name, "pset_name"), process_sets.at(set)) == 0;
  };
  if (is_named(0)) return experimental::processes_of(this_job().world);
  if (is_named(1)) return {this_job().own()};
  refuse(MPI_ERR_ARG, "pset_name is '{}', and only {} and {} are known", name, process_sets[0],
         process_sets[1]);
}

}  // namespace

extern "C" {

int MPI_Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session* session) {
  return guarded(__func__, unmade<MPI_Session>{errhandler}, [&] {
    at(session, "session") = MPI_SESSION_NULL;
    const std::string level = hint(info, "thread_level");
    if (std::ranges::count(thread_levels, level) == 0)
      refuse(MPI_ERR_INFO_VALUE, "thread_level ({}) is no thread level", level);
    session_handler(errhandler);
    note_session_opened();
    *session = sessions.add(errhandler);
  });
}

int MPI_Session_finalize(MPI_Session* session) {
  if (is_forked_child) return MPI_SUCCESS;
  return guarded(__func__, session != nullptr ? *session : MPI_SESSION_NULL, [&] {
    session_of(at(session, "session")).buffer->detach();
    sessions.remove(std::exchange(*session, MPI_SESSION_NULL));
    note_session_closed();
  });
}

int MPI_Session_get_info(MPI_Session session, MPI_Info* info_used) {
  return guarded(__func__, session, [&] {
    session_of(session);
    at(info_used, "info_used") =
        make_info({{"thread_level", "MPI_THREAD_MULTIPLE"}, {memory_kinds_key, memory_kinds()}});
  });
}

int MPI_Session_get_num_psets(MPI_Session session, MPI_Info info, int* npset_names) {
  return guarded(__func__, session, [&] {
    session_of(session);
    hints_in(info);
    at(npset_names, "npset_names") = process_sets.size();
  });
}

int MPI_Session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int* pset_len,
                             char* pset_name) {
  return guarded(__func__, session, [&] {
    session_of(session);
    hints_in(info);
    if (n < 0 || n >= std::ssize(process_sets))
      refuse(MPI_ERR_ARG, "n is {}, and there are {} process sets", n, process_sets.size());
    const std::string_view name = process_sets.at(static_cast<std::size_t>(n));
    const int room = not_negative(at(pset_len, "pset_len"), "pset_len", MPI_ERR_ARG);
    if (room > 0) write_text(name, pset_name, static_cast<std::size_t>(room));
    *pset_len = static_cast<int>(name.size()) + 1;
  });
}

int MPI_Session_get_pset_info(MPI_Session session, const char* pset_name, MPI_Info* info) {
  return guarded(__func__, session, [&] {
    at(info, "info") =
        make_info({{"mpi_size", std::to_string(processes_in(session, pset_name).size())}});
  });
}

int MPI_Group_from_session_pset(MPI_Session session, const char* pset_name, MPI_Group* newgroup) {
  return guarded(__func__, session, [&] {
    at(newgroup, "newgroup") =
        make_group(processes_in(session, pset_name), session_of(session).buffer);
  });
}

}  // extern "C"
}  // namespace parley::mpi
