// Error handlers.
#include "mpi/environment/errors.hpp"

#include <cstdio>

#include "mpi/bindings/other_abis.hpp"
#include "mpi/communicators/communicator.hpp"
#include "mpi/communicators/groups.hpp"
#include "mpi/one_sided/window.hpp"
#include "mpi/processes/fork.hpp"
#include "mpi/processes/session.hpp"
#include "mpi/processes/startup.hpp"

namespace parley::mpi {
namespace {

/// It stays after it is freed, since objects may still use it.
struct error_handler {
  std::optional<handle_kind> kind;
  other_abis::handler_function function;
};

handle_table<MPI_Errhandler, handle_kind::error_handler, error_handler> error_handlers;

int class_for(errc cause) noexcept {
  switch (cause) {
    case errc::invalid_rank: return MPI_ERR_RANK;
    case errc::invalid_tag: return MPI_ERR_TAG;
    case errc::truncated: return MPI_ERR_TRUNCATE;
    case errc::out_of_memory: return MPI_ERR_NO_MEM;
    case errc::invalid_argument: return MPI_ERR_ARG;
    case errc::collective_mismatch: return MPI_ERR_NOT_SAME;
    case errc::out_of_range: return MPI_ERR_RMA_RANGE;
    case errc::device_failed: return MPI_ERR_BUFFER;
    case errc::window_failed: return MPI_ERR_WIN;
    case errc::rank_lost: return MPI_ERR_PROC_ABORTED;
    default: return MPI_ERR_OTHER;
  }
}

bool is_predefined(MPI_Errhandler handler) noexcept {
  return handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_ABORT ||
         handler == MPI_ERRORS_RETURN;
}

bool is_of_kind(MPI_Errhandler handler, handle_kind kind) noexcept {
  const error_handler* const made = error_handlers.find(handler);
  return is_predefined(handler) || (made != nullptr && made->kind.value_or(kind) == kind);
}

MPI_Errhandler checked_handler(MPI_Errhandler handler, handle_kind kind) {
  if (is_of_kind(handler, kind)) return handler;
  refuse_handle(MPI_ERR_ERRHANDLER, handler, "errhandler", "error handler for this kind of object");
}

template <class Handle>
int create_handler(const char* call, handle_kind kind, void (*function)(Handle*, int*, ...),
                   MPI_Errhandler* errhandler) {
  const auto with_handle = [function](void* owner, int* code) {
    auto handle = static_cast<Handle>(owner);
    function(&handle, code);
  };
  return other_abis::create_handler(
      call, kind, function != nullptr ? other_abis::handler_function(with_handle) : nullptr,
      errhandler);
}

template <class Handle>
int invoke(MPI_Errhandler handler, Handle owner, const char* call, const fault& found) {
  const std::string text = fmt::format("{}: {} ({})", call, found.what(), class_name(found.code));
  remember_cause(found.code, text);
  int code = found.code;
  if (const error_handler* const made = error_handlers.find(handler)) {
    made->function(owner, &code);
  } else if (handler != MPI_ERRORS_RETURN) {
    std::fflush(nullptr);
    experimental::abort(1, "mpi.error", text);
  }
  return code;
}

// An error without a communicator belongs to MPI_COMM_SELF. Programs from before MPI 4.0 expect it
// on MPI_COMM_WORLD.
int invoke_for(MPI_Comm comm, const char* call, const fault& found) {
  if (find_handler_owner(comm) == nullptr) {
    const communicator* const self = find_handler_owner(MPI_COMM_SELF);
    if (self == nullptr) return invoke(MPI_ERRORS_ARE_FATAL, MPI_COMM_SELF, call, found);
    comm = self->handler != MPI_ERRORS_ARE_FATAL ? MPI_COMM_SELF : MPI_COMM_WORLD;
  }
  const communicator& owner = *find_handler_owner(comm);
  // The text has a number that means something only on the lane between the jobs.
  if (found.code == MPI_ERR_PROC_ABORTED &&
      !are_in_this_job(experimental::processes_of(owner.peers.sending))) {
    return invoke(owner.handler, comm, call,
                  {found.code, "a process of the connected jobs has died or is cut off"});
  }
  return invoke(owner.handler, comm, call, found);
}

int invoke_for(MPI_Win win, const char* call, const fault& found) {
  const window* const owner = find_handler_owner(win);
  return owner != nullptr ? invoke(owner->handler, win, call, found)
                          : invoke_for(MPI_COMM_NULL, call, found);
}

int invoke_for(MPI_File fh, const char* call, const fault& found) {
  const file* const owner = find_handler_owner(fh);
  return owner != nullptr ? invoke(owner->handler, fh, call, found)
                          : invoke(default_file_handler, MPI_FILE_NULL, call, found);
}

std::atomic<MPI_Errhandler>& handler_of(MPI_File fh) {
  if (fh == MPI_FILE_NULL) return default_file_handler;
  file* const owner = find_handler_owner(fh);
  return (owner != nullptr ? *owner : file_of(fh)).handler;
}

std::atomic<MPI_Errhandler>& handler_of(MPI_Comm comm) {
  communicator* const owner = find_handler_owner(comm);
  return (owner != nullptr ? *owner : communicator_of(comm)).handler;
}

std::atomic<MPI_Errhandler>& handler_of(MPI_Win win) {
  window* const owner = find_handler_owner(win);
  return (owner != nullptr ? *owner : window_of(win)).handler;
}

}  // namespace

void refuse_handle(int code, const void* handle, const char* argument, const char* noun) {
  if (is_forked_child) require_running();
  refuse(code, "{} ({}) is no {}: it is null, freed, or was never made", argument,
         other_abis::in_use().show_handle(handle), noun);
}

fault current_fault() {
  try {
    throw;
  } catch (const fault& found) {
    return found;
  } catch (const error& failed) {
    return {class_for(static_cast<errc>(failed.code().value())), failed.what()};
  } catch (const std::bad_alloc&) {
    return {MPI_ERR_NO_MEM,
            experimental::cause_of(std::system_error(ENOMEM, std::generic_category()))};
  } catch (const std::exception& failed) {
    return {MPI_ERR_OTHER, experimental::cause_of(failed)};
  } catch (...) {
    return {MPI_ERR_UNKNOWN, "a function of the program threw an exception"};
  }
}

int raise(const char* call, MPI_Comm comm) noexcept {
  const fault found = current_fault();
  if (found.win != MPI_WIN_NULL) return invoke_for(found.win, call, found);
  if (found.file != MPI_FILE_NULL) return invoke_for(found.file, call, found);
  return invoke_for(comm != MPI_COMM_NULL ? comm : found.comm, call, found);
}

int raise(const char* call, MPI_Win win) noexcept { return invoke_for(win, call, current_fault()); }

int raise(const char* call, MPI_File fh) noexcept { return invoke_for(fh, call, current_fault()); }

int raise(const char* call, MPI_Session session) noexcept {
  const session_state* const owner = sessions.find(session);
  return owner != nullptr ? invoke(owner->handler, session, call, current_fault())
                          : raise(call, MPI_COMM_NULL);
}

int raise(const char* call, unmade_communicator owner) noexcept {
  return is_of_kind(owner.handler, handle_kind::communicator)
             ? invoke(owner.handler, MPI_COMM_NULL, call, current_fault())
             : raise(call, MPI_COMM_NULL);
}

int raise(const char* call, unmade<MPI_Session> owner) noexcept {
  return is_of_kind(owner.handler, handle_kind::session)
             ? invoke(owner.handler, MPI_SESSION_NULL, call, current_fault())
             : raise(call, MPI_COMM_NULL);
}

MPI_Errhandler communicator_handler(MPI_Errhandler handler) {
  return checked_handler(handler, handle_kind::communicator);
}

MPI_Errhandler session_handler(MPI_Errhandler handler) {
  return checked_handler(handler, handle_kind::session);
}

int other_abis::create_handler(const char* call, std::optional<handle_kind> kind,
                               handler_function function, MPI_Errhandler* errhandler) noexcept {
  return guarded(call, [&] {
    if (!function) refuse(MPI_ERR_ARG, "function is NULL");
    at(errhandler, "errhandler") = error_handlers.add(kind, std::move(function));
  });
}

extern "C" {

int MPI_Comm_create_errhandler(MPI_Comm_errhandler_function* function, MPI_Errhandler* errhandler) {
  return create_handler(__func__, handle_kind::communicator, function, errhandler);
}

int MPI_Win_create_errhandler(MPI_Win_errhandler_function* function, MPI_Errhandler* errhandler) {
  return create_handler(__func__, handle_kind::window, function, errhandler);
}

int MPI_Errhandler_free(MPI_Errhandler* errhandler) {
  return guarded(__func__, [&] {
    MPI_Errhandler& given = at(errhandler, "errhandler");
    if (!is_predefined(given) && error_handlers.find(given) == nullptr) {
      refuse_handle(MPI_ERR_ERRHANDLER, given, "errhandler", "error handler");
    }
    given = MPI_ERRHANDLER_NULL;
  });
}

int MPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler) {
  return guarded(__func__, comm, [&] { handler_of(comm) = communicator_handler(errhandler); });
}

int MPI_Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler* errhandler) {
  return guarded(__func__, comm, [&] { at(errhandler, "errhandler") = handler_of(comm); });
}

int MPI_Comm_call_errhandler(MPI_Comm comm, int errorcode) {
  const char* const call = __func__;
  return guarded(call, comm, [&] {
    invoke(communicator_of(comm).handler, comm, call, {errorcode, "the program raised it"});
  });
}

int MPI_Win_set_errhandler(MPI_Win win, MPI_Errhandler errhandler) {
  return guarded(__func__, win,
                 [&] { handler_of(win) = checked_handler(errhandler, handle_kind::window); });
}

int MPI_Win_get_errhandler(MPI_Win win, MPI_Errhandler* errhandler) {
  return guarded(__func__, win, [&] { at(errhandler, "errhandler") = handler_of(win); });
}

int MPI_Win_call_errhandler(MPI_Win win, int errorcode) {
  const char* const call = __func__;
  return guarded(call, win, [&] {
    invoke(window_of(win).handler, win, call, {errorcode, "the program raised it"});
  });
}

int MPI_File_create_errhandler(MPI_File_errhandler_function* function, MPI_Errhandler* errhandler) {
  return create_handler(__func__, handle_kind::file, function, errhandler);
}

int MPI_File_set_errhandler(MPI_File fh, MPI_Errhandler errhandler) {
  return guarded(__func__, fh,
                 [&] { handler_of(fh) = checked_handler(errhandler, handle_kind::file); });
}

int MPI_File_get_errhandler(MPI_File fh, MPI_Errhandler* errhandler) {
  return guarded(__func__, fh, [&] { at(errhandler, "errhandler") = handler_of(fh); });
}

int MPI_File_call_errhandler(MPI_File fh, int errorcode) {
  const char* const call = __func__;
  return guarded(call, fh, [&] {
    invoke(handler_of(fh), fh, call, {errorcode, "the program raised it"});
  });
}

int MPI_Session_create_errhandler(MPI_Session_errhandler_function* function,
                                  MPI_Errhandler* errhandler) {
  return create_handler(__func__, handle_kind::session, function, errhandler);
}

int MPI_Session_set_errhandler(MPI_Session session, MPI_Errhandler errhandler) {
  return guarded(__func__, session,
                 [&] { session_of(session).handler = session_handler(errhandler); });
}

int MPI_Session_get_errhandler(MPI_Session session, MPI_Errhandler* errhandler) {
  return guarded(__func__, session,
                 [&] { at(errhandler, "errhandler") = session_of(session).handler; });
}

int MPI_Session_call_errhandler(MPI_Session session, int errorcode) {
  const char* const call = __func__;
  return guarded(call, session, [&] {
    invoke(session_of(session).handler, session, call, {errorcode, "the program raised it"});
  });
}

}  // extern "C"
}  // namespace parley::mpi
