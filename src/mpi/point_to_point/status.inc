// The counts in a status.

int COUNTED(MPI_Get_count)(const MPI_Status* status, MPI_Datatype datatype, count_type* count) {
  return guarded(__func__, [&] {
    const MPI_Count bytes = size_in(at(status, "status"));
    const MPI_Count unit = type_of(datatype).shape->size;
    at(count, "count") = unit == 0           ? 0
                         : bytes % unit == 0 ? or_undefined<count_type>(bytes / unit)
                                             : MPI_UNDEFINED;
  });
}

int COUNTED(MPI_Get_elements)(const MPI_Status* status, MPI_Datatype datatype, count_type* count) {
  return guarded(__func__, [&] {
    at(count, "count") = or_undefined<count_type>(elements_received(status, datatype));
  });
}

int COUNTED(MPI_Status_set_elements)(MPI_Status* status, MPI_Datatype datatype, count_type count) {
  return guarded(__func__, [&] {
    set_size(at(status, "status"),
             bytes_in(*type_of(datatype).shape, not_negative(count, "count")));
  });
}
