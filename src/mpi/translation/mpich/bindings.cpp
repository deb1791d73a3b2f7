// What MPICH's own libraries for Fortran and C++ take from its C library, in releases 4.0 and 5.0.
#include <cstring>

#include "mpi/translation/attributes.hpp"
#include "mpi/translation/callbacks.hpp"

namespace parley::mpi::translation {

// A program may have its own copy of a variable, so this library reads none of them. Those that
// stand for a constant hold Parley's value, and need no rule.
#define VARIABLE(Type, name, value)       \
  extern Type exported_##name asm(#name); \
  Type exported_##name = value;

VARIABLE(int*, MPI_UNWEIGHTED, MPI_UNWEIGHTED)
VARIABLE(int*, MPI_WEIGHTS_EMPTY, MPI_WEIGHTS_EMPTY)
VARIABLE(int*, MPIR_C_MPI_UNWEIGHTED, MPI_UNWEIGHTED)
VARIABLE(int*, MPIR_C_MPI_WEIGHTS_EMPTY, MPI_WEIGHTS_EMPTY)
VARIABLE(MPI_T_pvar_handle, MPI_T_PVAR_ALL_HANDLES, MPI_T_PVAR_ALL_HANDLES)
VARIABLE(int*, MPI_F_STATUS_IGNORE, nullptr)
VARIABLE(int*, MPI_F_STATUSES_IGNORE, nullptr)
VARIABLE(abi::status, MPIR_F08_MPI_STATUS_IGNORE_OBJ, {})
VARIABLE(abi::status, MPIR_F08_MPI_STATUSES_IGNORE_OBJ, {})
VARIABLE(abi::status*, MPI_F08_STATUS_IGNORE, &exported_MPIR_F08_MPI_STATUS_IGNORE_OBJ)
VARIABLE(abi::status*, MPI_F08_STATUSES_IGNORE, &exported_MPIR_F08_MPI_STATUSES_IGNORE_OBJ)
VARIABLE(int, MPIR_F08_MPI_IN_PLACE, 0)
VARIABLE(int, MPIR_F08_MPI_BOTTOM, 0)
VARIABLE(int, MPIR_fortran_true, 1)
VARIABLE(int, MPIR_fortran_false, 0)

#undef VARIABLE

// The module `mpi_f08` of MPICH 4 defines these two as well, without a value.
[[gnu::constructor]] static void fill_variables_of_f08() {
  exported_MPIR_C_MPI_UNWEIGHTED = MPI_UNWEIGHTED;
  exported_MPIR_C_MPI_WEIGHTS_EMPTY = MPI_WEIGHTS_EMPTY;
}

// Handles and statuses are the same in all languages.

#define HANDLE_AS_INTEGER(name) \
  EXPORTED(int, name, (int handle)) { return handle; }
#define CONVERSIONS(kind)                 \
  HANDLE_AS_INTEGER(MPI_##kind##_toint)   \
  HANDLE_AS_INTEGER(MPI_##kind##_fromint) \
  HANDLE_AS_INTEGER(MPI_##kind##_c2f) HANDLE_AS_INTEGER(MPI_##kind##_f2c)

CONVERSIONS(Comm)
CONVERSIONS(Errhandler)
CONVERSIONS(Group)
CONVERSIONS(Info)
CONVERSIONS(Message)
CONVERSIONS(Op)
CONVERSIONS(Request)
CONVERSIONS(Session)
CONVERSIONS(Type)
CONVERSIONS(Win)

EXPORTED(int, MPI_File_toint, (abi::file::foreign handle)) { return static_cast<int>(handle); }
EXPORTED(int, MPI_File_c2f, (abi::file::foreign handle)) { return static_cast<int>(handle); }
EXPORTED(abi::file::foreign, MPI_File_fromint, (int number)) { return number; }
EXPORTED(abi::file::foreign, MPI_File_f2c, (int number)) { return number; }

#define STATUS_COPY(name)                                                       \
  EXPORTED(int, name, (const abi::status* from, abi::status* to)) {             \
    if (abi::status::is_ignored(from) || abi::status::is_ignored(to))           \
      return fail(#name, MPI_ERR_ARG, "a status is NULL or MPI_STATUS_IGNORE"); \
    std::memmove(to, from, sizeof *to);                                         \
    return MPI_SUCCESS;                                                         \
  }

STATUS_COPY(MPI_Status_c2f)
STATUS_COPY(MPI_Status_c2f08)
STATUS_COPY(MPI_Status_f2c)
STATUS_COPY(MPI_Status_f2f08)
STATUS_COPY(MPI_Status_f082c)
STATUS_COPY(MPI_Status_f082f)

#undef STATUS_COPY
#undef CONVERSIONS
#undef HANDLE_AS_INTEGER

extern "C" {

/// `MPI_COMM_DUP_FN` and its like.
int MPIR_Dup_fn(attribute_owner /*owner*/, int /*key*/, void* /*state*/, void* value, void* copy,
                int* is_copied) {
  *static_cast<void**>(copy) = value;
  *is_copied = 1;
  return MPI_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `Rule` is a type.
#define ATTRIBUTE_CALLS(kind, Rule)                                                              \
  int MPII_##kind##_set_attr(attribute_owner owner, int key, void* value, attribute_form form) { \
    return set_attribute<Rule>(owner, key, value, form);                                         \
  }                                                                                              \
  int MPII_##kind##_get_attr(attribute_owner owner, int key, void* value, int* flag,             \
                             attribute_form form) {                                              \
    return get_attribute<Rule>(owner, key, value, flag, form);                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

ATTRIBUTE_CALLS(Comm, abi::comm)
ATTRIBUTE_CALLS(Type, abi::datatype)
ATTRIBUTE_CALLS(Win, abi::win)

#undef ATTRIBUTE_CALLS

// Each of the rest comes right after the call that has made the object.

void MPII_Keyval_set_proxy(int /*key*/, decltype(user_key::copy_proxy) copy_proxy,
                           decltype(user_key::delete_proxy) delete_proxy) {
  if (user_key* const made = std::exchange(user_key::latest, nullptr)) {
    made->copy_proxy = copy_proxy;
    made->delete_proxy = delete_proxy;
  }
}

// Fortran takes all by address, and returns its code in the last argument.
void MPII_Grequest_set_lang_f77(abi::request::foreign /*request*/) {
  user_request* const made = std::exchange(user_request::latest, nullptr);
  if (made == nullptr) return;
  const auto call = [made](std::size_t which, auto*... arguments) {
    int code = MPI_SUCCESS;
    function_cast<void(void*, decltype(arguments)..., int*)>(made->functions.at(which))(
        made->state, arguments..., &code);
    return code;
  };
  made->query = [call](abi::status* status) { return call(0, status); };
  made->free = [call] { return call(1); };
  made->cancel = [call](int is_complete) { return call(2, &is_complete); };
}

void MPII_Op_set_cxx(abi::op::foreign /*op*/,
                     void (*proxy)(void*, void*, int, abi::datatype::foreign, void (*)())) {
  user_operation* const made = std::exchange(user_operation::latest, nullptr);
  if (made == nullptr) return;
  made->call = [proxy, made](void* in, void* inout, MPI_Count count, abi::datatype::foreign type) {
    proxy(in, inout, static_cast<int>(count), type, made->function);
  };
}

void MPII_Errhandler_set_cxx(abi::errhandler::foreign /*errhandler*/,
                             void (*proxy)(int kind, void* handle, int* code, void (*)())) {
  user_handler* const made = std::exchange(user_handler::latest, nullptr);
  if (made == nullptr) return;
  const int kind = made->kind == handle_kind::file ? 1 : made->kind == handle_kind::window ? 2 : 0;
  made->call = [proxy, made, kind](void* owner, int* code) {
    proxy(kind, owner, code, made->function);
    *code = MPI_SUCCESS;  // or the binding would call the handler again
  };
}

}  // extern "C"
}  // namespace parley::mpi::translation
