// The size and the bounds of a datatype.

int COUNTED(MPI_Type_size)(MPI_Datatype datatype, count_type* size) {
  return guarded(__func__, [&] {
    at(size, "size") = or_undefined<count_type>(type_of(datatype).shape->size);
  });
}

int COUNTED(MPI_Type_get_extent)(MPI_Datatype datatype, MPI_Aint* lb, MPI_Aint* extent) {
  return guarded(__func__, [&] {
    const layout& shape = *type_of(datatype).shape;
    give_bounds(shape.lower, shape.upper, lb, extent);
  });
}

int COUNTED(MPI_Type_get_true_extent)(MPI_Datatype datatype, MPI_Aint* true_lb,
                                      MPI_Aint* true_extent) {
  return guarded(__func__, [&] {
    const layout& shape = *type_of(datatype).shape;
    give_bounds(shape.true_lower, shape.true_upper, true_lb, true_extent);
  });
}
