// Making and applying an operation.

int COUNTED(MPI_Op_create)(user_function* user_fn, int commute, MPI_Op* op) {
  return guarded(__func__, [&] {
    at(op, "op") = user_operations.add(
        std::make_shared<standard_operation<count_type>>(&at(user_fn, "user_fn")), commute != 0);
  });
}

int COUNTED(MPI_Reduce_local)(const void* inbuf, void* inoutbuf, count_type count,
                              MPI_Datatype datatype, MPI_Op op) {
  return guarded(__func__, [&] {
    staging copies;
    const region given = region_of(inbuf, count, datatype, {"inbuf", "count", "datatype"});
    const region both = region_of(inoutbuf, count, datatype, {"inoutbuf", "count", "datatype"});
    refuse_alias(given, both);
    const bytes_view in = copies.read(given);
    const bool is_plain = both.is_plain();
    const writable_bytes inout = is_plain ? both.run() : copies.copy(both);
    const experimental::reduction how = reduction_for(op, datatype).combine;
    how.fold(how.state.get(), in.data(), inout.data(), inout.data(), in.size());
    if (!is_plain) both.unpack(inout);
  });
}
