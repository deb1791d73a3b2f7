#pragma once

#include "mpi/environment/errors.hpp"
#include "mpi/handles.hpp"
#include "mpi/point_to_point/buffers.hpp"

namespace parley::mpi {

struct session_state {
  std::atomic<MPI_Errhandler> handler;
  shared_buffer buffer = std::make_shared<attached_buffer>();
};

inline handle_table<MPI_Session, handle_kind::session, session_state> sessions;

inline session_state& session_of(MPI_Session session) {
  session_state* const found = sessions.find(session);
  if (found == nullptr) refuse_handle(MPI_ERR_SESSION, session, "session", "open session");
  return *found;
}

}  // namespace parley::mpi
