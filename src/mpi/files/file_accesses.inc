// The calls that read and write files.

int COUNTED(MPI_File_read_at)(MPI_File fh, MPI_Offset offset, void* buf, count_type count,
                              MPI_Datatype datatype, MPI_Status* status) {
  return access_now(__func__, fh,
                    {direction::read, pointer::given, company::alone, offset, buf, count, datatype},
                    status);
}

int COUNTED(MPI_File_iread_at)(MPI_File fh, MPI_Offset offset, void* buf, count_type count,
                               MPI_Datatype datatype, MPI_Request* request) {
  return access_later(
      __func__, fh, {direction::read, pointer::given, company::alone, offset, buf, count, datatype},
      request);
}

int COUNTED(MPI_File_read_at_all)(MPI_File fh, MPI_Offset offset, void* buf, count_type count,
                                  MPI_Datatype datatype, MPI_Status* status) {
  return access_now(
      __func__, fh,
      {direction::read, pointer::given, company::together, offset, buf, count, datatype}, status);
}

int COUNTED(MPI_File_iread_at_all)(MPI_File fh, MPI_Offset offset, void* buf, count_type count,
                                   MPI_Datatype datatype, MPI_Request* request) {
  return access_later(
      __func__, fh,
      {direction::read, pointer::given, company::together, offset, buf, count, datatype}, request);
}

int COUNTED(MPI_File_read_at_all_begin)(MPI_File fh, MPI_Offset offset, void* buf, count_type count,
                                        MPI_Datatype datatype) {
  return begin_split(
      __func__, fh,
      {direction::read, pointer::given, company::together, offset, buf, count, datatype});
}

int COUNTED(MPI_File_read)(MPI_File fh, void* buf, count_type count, MPI_Datatype datatype,
                           MPI_Status* status) {
  return access_now(__func__, fh,
                    {direction::read, pointer::individual, company::alone, 0, buf, count, datatype},
                    status);
}

int COUNTED(MPI_File_iread)(MPI_File fh, void* buf, count_type count, MPI_Datatype datatype,
                            MPI_Request* request) {
  return access_later(
      __func__, fh, {direction::read, pointer::individual, company::alone, 0, buf, count, datatype},
      request);
}

int COUNTED(MPI_File_read_all)(MPI_File fh, void* buf, count_type count, MPI_Datatype datatype,
                               MPI_Status* status) {
  return access_now(
      __func__, fh,
      {direction::read, pointer::individual, company::together, 0, buf, count, datatype}, status);
}

int COUNTED(MPI_File_iread_all)(MPI_File fh, void* buf, count_type count, MPI_Datatype datatype,
                                MPI_Request* request) {
  return access_later(
      __func__, fh,
      {direction::read, pointer::individual, company::together, 0, buf, count, datatype}, request);
}

int COUNTED(MPI_File_read_all_begin)(MPI_File fh, void* buf, count_type count,
                                     MPI_Datatype datatype) {
  return begin_split(
      __func__, fh,
      {direction::read, pointer::individual, company::together, 0, buf, count, datatype});
}

int COUNTED(MPI_File_read_shared)(MPI_File fh, void* buf, count_type count, MPI_Datatype datatype,
                                  MPI_Status* status) {
  return access_now(__func__, fh,
                    {direction::read, pointer::shared, company::alone, 0, buf, count, datatype},
                    status);
}

int COUNTED(MPI_File_iread_shared)(MPI_File fh, void* buf, count_type count, MPI_Datatype datatype,
                                   MPI_Request* request) {
  return access_later(__func__, fh,
                      {direction::read, pointer::shared, company::alone, 0, buf, count, datatype},
                      request);
}

int COUNTED(MPI_File_read_ordered)(MPI_File fh, void* buf, count_type count, MPI_Datatype datatype,
                                   MPI_Status* status) {
  return access_now(__func__, fh,
                    {direction::read, pointer::ordered, company::together, 0, buf, count, datatype},
                    status);
}

int COUNTED(MPI_File_read_ordered_begin)(MPI_File fh, void* buf, count_type count,
                                         MPI_Datatype datatype) {
  return begin_split(
      __func__, fh,
      {direction::read, pointer::ordered, company::together, 0, buf, count, datatype});
}

int COUNTED(MPI_File_write_at)(MPI_File fh, MPI_Offset offset, const void* buf, count_type count,
                               MPI_Datatype datatype, MPI_Status* status) {
  return access_now(
      __func__, fh,
      {direction::write, pointer::given, company::alone, offset, buf, count, datatype}, status);
}

int COUNTED(MPI_File_iwrite_at)(MPI_File fh, MPI_Offset offset, const void* buf, count_type count,
                                MPI_Datatype datatype, MPI_Request* request) {
  return access_later(
      __func__, fh,
      {direction::write, pointer::given, company::alone, offset, buf, count, datatype}, request);
}

int COUNTED(MPI_File_write_at_all)(MPI_File fh, MPI_Offset offset, const void* buf,
                                   count_type count, MPI_Datatype datatype, MPI_Status* status) {
  return access_now(
      __func__, fh,
      {direction::write, pointer::given, company::together, offset, buf, count, datatype}, status);
}

int COUNTED(MPI_File_iwrite_at_all)(MPI_File fh, MPI_Offset offset, const void* buf,
                                    count_type count, MPI_Datatype datatype, MPI_Request* request) {
  return access_later(
      __func__, fh,
      {direction::write, pointer::given, company::together, offset, buf, count, datatype}, request);
}

int COUNTED(MPI_File_write_at_all_begin)(MPI_File fh, MPI_Offset offset, const void* buf,
                                         count_type count, MPI_Datatype datatype) {
  return begin_split(
      __func__, fh,
      {direction::write, pointer::given, company::together, offset, buf, count, datatype});
}

int COUNTED(MPI_File_write)(MPI_File fh, const void* buf, count_type count, MPI_Datatype datatype,
                            MPI_Status* status) {
  return access_now(
      __func__, fh,
      {direction::write, pointer::individual, company::alone, 0, buf, count, datatype}, status);
}

int COUNTED(MPI_File_iwrite)(MPI_File fh, const void* buf, count_type count, MPI_Datatype datatype,
                             MPI_Request* request) {
  return access_later(
      __func__, fh,
      {direction::write, pointer::individual, company::alone, 0, buf, count, datatype}, request);
}

int COUNTED(MPI_File_write_all)(MPI_File fh, const void* buf, count_type count,
                                MPI_Datatype datatype, MPI_Status* status) {
  return access_now(
      __func__, fh,
      {direction::write, pointer::individual, company::together, 0, buf, count, datatype}, status);
}

int COUNTED(MPI_File_iwrite_all)(MPI_File fh, const void* buf, count_type count,
                                 MPI_Datatype datatype, MPI_Request* request) {
  return access_later(
      __func__, fh,
      {direction::write, pointer::individual, company::together, 0, buf, count, datatype}, request);
}

int COUNTED(MPI_File_write_all_begin)(MPI_File fh, const void* buf, count_type count,
                                      MPI_Datatype datatype) {
  return begin_split(
      __func__, fh,
      {direction::write, pointer::individual, company::together, 0, buf, count, datatype});
}

int COUNTED(MPI_File_write_shared)(MPI_File fh, const void* buf, count_type count,
                                   MPI_Datatype datatype, MPI_Status* status) {
  return access_now(__func__, fh,
                    {direction::write, pointer::shared, company::alone, 0, buf, count, datatype},
                    status);
}

int COUNTED(MPI_File_iwrite_shared)(MPI_File fh, const void* buf, count_type count,
                                    MPI_Datatype datatype, MPI_Request* request) {
  return access_later(__func__, fh,
                      {direction::write, pointer::shared, company::alone, 0, buf, count, datatype},
                      request);
}

int COUNTED(MPI_File_write_ordered)(MPI_File fh, const void* buf, count_type count,
                                    MPI_Datatype datatype, MPI_Status* status) {
  return access_now(
      __func__, fh,
      {direction::write, pointer::ordered, company::together, 0, buf, count, datatype}, status);
}

int COUNTED(MPI_File_write_ordered_begin)(MPI_File fh, const void* buf, count_type count,
                                          MPI_Datatype datatype) {
  return begin_split(
      __func__, fh,
      {direction::write, pointer::ordered, company::together, 0, buf, count, datatype});
}

int COUNTED(MPI_File_get_type_extent)(MPI_File fh, MPI_Datatype datatype, MPI_Aint* extent) {
  return guarded(__func__, fh, [&] {
    const representation* const stored = file_of(fh).view.stored();
    const shared_layout& shape = type_of(datatype).shape;
    at(extent, "extent") = (stored != nullptr ? stored->stored_layout(*shape) : shape)->extent();
  });
}
