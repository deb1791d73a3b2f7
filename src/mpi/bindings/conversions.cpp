// Handles and statuses as integers. A wrong handle stays wrong, and the call that uses it says so.
#include <cstring>

#include "mpi/environment/errors.hpp"
#include "mpi/handles.hpp"

namespace parley::mpi {
namespace {

// A predefined handle is its own number. Any other has twelve low bits of zero, and 28 above those.
constexpr std::uintptr_t first_own_number = 4096;

template <class Handle>
int number_of(Handle handle) noexcept {
  const std::uintptr_t bits = bits_of(handle);
  if (bits < first_own_number) return static_cast<int>(bits);
  const std::uintptr_t number = bits / first_own_number + first_own_number;
  return bits % first_own_number == 0 && std::in_range<int>(number) ? static_cast<int>(number) : 0;
}

template <class Handle>
Handle handle_numbered(int number) noexcept {
  const std::uintptr_t bits = static_cast<unsigned>(number);
  return reinterpret_cast<Handle>(
      bits < first_own_number ? bits : (bits - first_own_number) * first_own_number);
}

template <class From, class To>
int copy_status(const char* call, const From* from, To* to) noexcept {
  static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint));
  return guarded(call, [&] {
    std::memmove(&at(to, "the new status"), &at(from, "the status"), sizeof(MPI_Status));
  });
}

}  // namespace

extern "C" {

// NOLINTBEGIN(bugprone-macro-parentheses): `Handle` is a type.
#define CONVERSIONS(kind, Handle)                                                     \
  int MPI_##kind##_toint(Handle handle) { return number_of(handle); }                 \
  Handle MPI_##kind##_fromint(int number) { return handle_numbered<Handle>(number); } \
  MPI_Fint MPI_##kind##_c2f(Handle handle) { return number_of(handle); }              \
  Handle MPI_##kind##_f2c(MPI_Fint number) { return handle_numbered<Handle>(number); }
// NOLINTEND(bugprone-macro-parentheses)

CONVERSIONS(Comm, MPI_Comm)
CONVERSIONS(Errhandler, MPI_Errhandler)
CONVERSIONS(File, MPI_File)
CONVERSIONS(Group, MPI_Group)
CONVERSIONS(Info, MPI_Info)
CONVERSIONS(Message, MPI_Message)
CONVERSIONS(Op, MPI_Op)
CONVERSIONS(Request, MPI_Request)
CONVERSIONS(Session, MPI_Session)
CONVERSIONS(Type, MPI_Datatype)
CONVERSIONS(Win, MPI_Win)

#undef CONVERSIONS

int MPI_Status_c2f(const MPI_Status* from, MPI_Fint* to) { return copy_status(__func__, from, to); }

int MPI_Status_c2f08(const MPI_Status* from, MPI_F08_status* to) {
  return copy_status(__func__, from, to);
}

int MPI_Status_f2c(const MPI_Fint* from, MPI_Status* to) { return copy_status(__func__, from, to); }

int MPI_Status_f2f08(const MPI_Fint* from, MPI_F08_status* to) {
  return copy_status(__func__, from, to);
}

int MPI_Status_f082c(const MPI_F08_status* from, MPI_Status* to) {
  return copy_status(__func__, from, to);
}

int MPI_Status_f082f(const MPI_F08_status* from, MPI_Fint* to) {
  return copy_status(__func__, from, to);
}

}  // extern "C"
}  // namespace parley::mpi
