// Packing. A packed buffer holds the data's own bytes, and nothing else.

int COUNTED(MPI_Pack)(const void* inbuf, count_type incount, MPI_Datatype datatype, void* outbuf,
                      count_type outsize, count_type* position, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    communicator_of(comm);
    const region data = region_of(inbuf, incount, datatype, {"inbuf", "incount", "datatype"});
    const count_type start = advance(position, data.size(), outsize);
    if (data.size() != 0) data.pack(&at(static_cast<std::byte*>(outbuf), "outbuf") + start);
  });
}

int COUNTED(MPI_Unpack)(const void* inbuf, count_type insize, count_type* position, void* outbuf,
                        count_type outcount, MPI_Datatype datatype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    communicator_of(comm);
    const region data = region_of(outbuf, outcount, datatype, {"outbuf", "outcount", "datatype"});
    const count_type start = advance(position, data.size(), insize);
    if (data.size() != 0)
      data.unpack({&at(static_cast<const std::byte*>(inbuf), "inbuf") + start, data.size()});
  });
}

int COUNTED(MPI_Pack_size)(count_type incount, MPI_Datatype datatype, MPI_Comm comm,
                           count_type* size) {
  return guarded(__func__, comm, [&] {
    communicator_of(comm);
    const MPI_Count bytes =
        product_of(not_negative(incount, "incount"), type_of(datatype).shape->size);
    at(size, "size") = or_undefined<count_type>(bytes);
  });
}
