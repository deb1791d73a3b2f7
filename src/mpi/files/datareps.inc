// Registering a representation.

int COUNTED(MPI_Register_datarep)(const char* datarep,
                                  registered_representation<count_type>::conversion* read_fn,
                                  registered_representation<count_type>::conversion* write_fn,
                                  MPI_Datarep_extent_function* extent_fn, void* extra_state) {
  return guarded(__func__, MPI_FILE_NULL, [&] {
    add_representation(datarep, std::make_unique<registered_representation<count_type>>(
                                    read_fn, write_fn, &at(extent_fn, "extent_fn"), extra_state));
  });
}
