// MPICH's extensions. Libraries bind them as they load, whether or not they call them.
#include "mpi/translation/callbacks.hpp"

extern "C" int parley_MPIX_Query_cuda_support();

namespace parley::mpi::translation {
namespace {

using destructor_function = void(void* state);

std::shared_ptr<void> owning(void* state, destructor_function* destructor) {
  return {state, [destructor](void* own) {
            if (destructor != nullptr) destructor(own);
          }};
}

template <class Handle>
int create_handler_with_state(const char* call, handle_kind kind,
                              void (*function)(Handle, int, void*), destructor_function* destructor,
                              void* state, int* errhandler) {
  return translated(call, [&] {
    user_handler made{kind};
    if (function != nullptr) {
      made.call = [function, kept = owning(state, destructor)](void* owner, const int* code) {
        function(*static_cast<Handle*>(owner), *code, kept.get());
      };
    }
    return create_handler(call, std::move(made), errhandler);
  });
}

int answer(const char* call, int* place, int value) {
  if (place == nullptr) return fail(call, MPI_ERR_ARG, "the place for the result is NULL");
  *place = value;
  return MPI_SUCCESS;
}

}  // namespace

EXPORTED(int, MPIX_Op_create_x,
         (void (*function)(void*, void*, MPI_Count, int, void*), destructor_function* destructor,
          int commute, void* state, int* op)) {
  return translated("MPIX_Op_create_x", [&] {
    if (function == nullptr) return create_operation(nullptr, commute, op);
    auto made = std::make_shared<user_operation>();
    made->largest_count = INT_MAX;  // Fortran's wrapper narrows it
    made->call = [function, kept = owning(state, destructor)](void* in, void* inout,
                                                              MPI_Count count, int type) {
      function(in, inout, count, type, kept.get());
    };
    return create_operation(std::move(made), commute, op);
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): `Rule` is a type.
#define HANDLER_MAKER(name, Rule, kind)                                                     \
  EXPORTED(int, name,                                                                       \
           (void (*function)(Rule::foreign, int, void*), destructor_function* destructor,   \
            void* state, int* errhandler)) {                                                \
    return create_handler_with_state(#name, handle_kind::kind, function, destructor, state, \
                                     errhandler);                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)

HANDLER_MAKER(MPIX_Comm_create_errhandler_x, abi::comm, communicator)
HANDLER_MAKER(MPIX_Win_create_errhandler_x, abi::win, window)
HANDLER_MAKER(MPIX_File_create_errhandler_x, abi::file, file)
HANDLER_MAKER(MPIX_Session_create_errhandler_x, abi::session, session)

#undef HANDLER_MAKER

EXPORTED(int, MPIX_Query_cuda_support, ()) { return parley_MPIX_Query_cuda_support(); }
EXPORTED(int, MPIX_Query_hip_support, ()) { return 0; }
EXPORTED(int, MPIX_Query_ze_support, ()) { return 0; }

EXPORTED(int, MPIX_GPU_query_support, (int kind, int* is_supported)) {
  constexpr int cuda = 0;
  return answer("MPIX_GPU_query_support", is_supported,
                kind == cuda ? parley_MPIX_Query_cuda_support() : 0);
}

EXPORTED(int, MPIX_Comm_test_threadcomm, (int /*comm*/, int* flag)) {
  return answer("MPIX_Comm_test_threadcomm", flag, 0);
}

EXPORTED(int, MPIX_Request_is_complete, (int request)) {
  int flag = 0;
  native::MPI_Request_get_status(in<abi::request>(request), &flag, MPI_STATUS_IGNORE);
  return flag;
}

// Progress needs no asking.
EXPORTED(int, MPIX_Start_progress_thread, (int /*stream*/)) { return MPI_SUCCESS; }
EXPORTED(int, MPIX_Stop_progress_thread, (int /*stream*/)) { return MPI_SUCCESS; }
EXPORTED(int, MPIX_Stream_progress, (int /*stream*/)) { return MPI_SUCCESS; }

// Their names before MPI 4.1.
#define REMOVER(what)                                                                            \
  EXPORTED(int, MPIX_Delete_error_##what, (int code)) {                                          \
    return abi::error_code::outward(native::MPI_Remove_error_##what(in<abi::error_code>(code))); \
  }

REMOVER(class)
REMOVER(code)
REMOVER(string)

#undef REMOVER

#define REFUSED(name)                                            \
  EXPORTED(int, MPIX_##name, ()) {                               \
    return fail("MPIX_" #name, MPI_ERR_UNSUPPORTED_OPERATION,    \
                "Parley does not have this extension of MPICH"); \
  }

REFUSED(Allreduce_enqueue)
REFUSED(Allreduce_enqueue_c)
REFUSED(Async_spawn)
REFUSED(Async_start)
REFUSED(Comm_agree)
REFUSED(Comm_failure_ack)
REFUSED(Comm_failure_get_acked)
REFUSED(Comm_get_failed)
REFUSED(Comm_get_stream)
REFUSED(Comm_revoke)
REFUSED(Comm_shrink)
REFUSED(Grequest_class_allocate)
REFUSED(Grequest_class_create)
REFUSED(Grequest_start)
REFUSED(Info_set_hex)
REFUSED(Irecv_enqueue)
REFUSED(Irecv_enqueue_c)
REFUSED(Isend_enqueue)
REFUSED(Isend_enqueue_c)
REFUSED(Recv_enqueue)
REFUSED(Recv_enqueue_c)
REFUSED(Send_enqueue)
REFUSED(Send_enqueue_c)
REFUSED(Stream_comm_create)
REFUSED(Stream_comm_create_multiplex)
REFUSED(Stream_create)
REFUSED(Stream_free)
REFUSED(Stream_irecv)
REFUSED(Stream_irecv_c)
REFUSED(Stream_isend)
REFUSED(Stream_isend_c)
REFUSED(Stream_recv)
REFUSED(Stream_recv_c)
REFUSED(Stream_send)
REFUSED(Stream_send_c)
REFUSED(Threadcomm_finish)
REFUSED(Threadcomm_free)
REFUSED(Threadcomm_init)
REFUSED(Threadcomm_start)
REFUSED(Type_iov)
REFUSED(Type_iov_len)
REFUSED(Wait_enqueue)
REFUSED(Waitall_enqueue)

#undef REFUSED

// Only a function that `MPIX_Async_start` had accepted could have anything to ask about.
EXPORTED(void*, MPIX_Async_get_state, (void* /*thing*/)) { return nullptr; }

}  // namespace parley::mpi::translation
