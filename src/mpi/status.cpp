#include "mpi/status.hpp"

#include <climits>

#include "mpi/datatype.hpp"

namespace parley::mpi {
namespace {

int as_count(std::optional<MPI_Count> number) {
  return number && *number <= INT_MAX ? static_cast<int>(*number) : MPI_UNDEFINED;
}

std::optional<MPI_Count> elements_received(const MPI_Status* status, MPI_Datatype datatype) {
  return elements_in(*type_of(datatype).shape, size_in(at(status, "status")));
}

}  // namespace

extern "C" {

int MPI_Get_count(const MPI_Status* status, MPI_Datatype datatype, int* count) {
  return guarded(__func__, [&] {
    const MPI_Count bytes = size_in(at(status, "status"));
    const MPI_Count unit = type_of(datatype).shape->size;
    at(count, "count") = unit == 0 ? 0 : bytes % unit == 0 ? as_count(bytes / unit) : MPI_UNDEFINED;
  });
}

int MPI_Get_elements(const MPI_Status* status, MPI_Datatype datatype, int* count) {
  return guarded(__func__,
                 [&] { at(count, "count") = as_count(elements_received(status, datatype)); });
}

int MPI_Get_elements_x(const MPI_Status* status, MPI_Datatype datatype, MPI_Count* count) {
  return guarded(__func__, [&] {
    at(count, "count") = elements_received(status, datatype).value_or(MPI_UNDEFINED);
  });
}

int MPI_Test_cancelled(const MPI_Status* status, int* flag) {
  return guarded(__func__, [&] { at(flag, "flag") = cancelled_flag(at(status, "status")); });
}

int MPI_Status_set_elements_x(MPI_Status* status, MPI_Datatype datatype, MPI_Count count) {
  return guarded(__func__, [&] {
    set_size(at(status, "status"),
             bytes_in(*type_of(datatype).shape, not_negative(count, "count")));
  });
}

int MPI_Status_set_elements(MPI_Status* status, MPI_Datatype datatype, int count) {
  return MPI_Status_set_elements_x(status, datatype, count);
}

int MPI_Status_set_cancelled(MPI_Status* status, int flag) {
  return guarded(__func__, [&] { cancelled_flag(at(status, "status")) = flag != 0; });
}

}  // extern "C"
}  // namespace parley::mpi
