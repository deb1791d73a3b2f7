#include "mpi/point_to_point/status.hpp"

#include "mpi/datatypes/datatype.hpp"

namespace parley::mpi {
namespace {

MPI_Count elements_received(const MPI_Status* status, MPI_Datatype datatype) {
  return elements_in(*type_of(datatype).shape, size_in(at(status, "status")))
      .value_or(MPI_UNDEFINED);
}

}  // namespace

extern "C" {

int MPI_Get_elements_x(const MPI_Status* status, MPI_Datatype datatype, MPI_Count* count) {
  return MPI_Get_elements_c(status, datatype, count);
}

int MPI_Test_cancelled(const MPI_Status* status, int* flag) {
  return guarded(__func__, [&] { at(flag, "flag") = cancelled_flag(at(status, "status")); });
}

int MPI_Status_set_elements_x(MPI_Status* status, MPI_Datatype datatype, MPI_Count count) {
  return MPI_Status_set_elements_c(status, datatype, count);
}

int MPI_Status_set_cancelled(MPI_Status* status, int flag) {
  return guarded(__func__, [&] { cancelled_flag(at(status, "status")) = flag != 0; });
}

int MPI_Status_get_source(const MPI_Status* status, int* source) {
  return guarded(__func__, [&] { at(source, "source") = at(status, "status").MPI_SOURCE; });
}

int MPI_Status_set_source(MPI_Status* status, int source) {
  return guarded(__func__, [&] { at(status, "status").MPI_SOURCE = source; });
}

int MPI_Status_get_tag(const MPI_Status* status, int* tag) {
  return guarded(__func__, [&] { at(tag, "tag") = at(status, "status").MPI_TAG; });
}

int MPI_Status_set_tag(MPI_Status* status, int tag) {
  return guarded(__func__, [&] { at(status, "status").MPI_TAG = tag; });
}

int MPI_Status_get_error(const MPI_Status* status, int* error) {
  return guarded(__func__, [&] { at(error, "error") = at(status, "status").MPI_ERROR; });
}

int MPI_Status_set_error(MPI_Status* status, int error) {
  return guarded(__func__, [&] { at(status, "status").MPI_ERROR = error; });
}

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/point_to_point/status.inc"
#include "mpi/both_widths.inc"
