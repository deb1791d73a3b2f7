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

int COUNTED(MPI_Pack_external)(const char* datarep, const void* inbuf, count_type incount,
                               MPI_Datatype datatype, void* outbuf, MPI_Aint outsize,
                               MPI_Aint* position) {
  return guarded(__func__, [&] {
    const representation& stored = packing_representation(datarep);
    const region data = region_of(inbuf, incount, datatype, {"inbuf", "incount", "datatype"});
    const std::size_t size = stored.stored_size(data);
    const MPI_Aint start = advance(position, size, outsize);
    if (size != 0)
      stored.write(data, datatype, {&at(static_cast<std::byte*>(outbuf), "outbuf") + start, size});
  });
}

int COUNTED(MPI_Unpack_external)(const char* datarep, const void* inbuf, MPI_Aint insize,
                                 MPI_Aint* position, void* outbuf, count_type outcount,
                                 MPI_Datatype datatype) {
  return guarded(__func__, [&] {
    const representation& stored = packing_representation(datarep);
    const region data = region_of(outbuf, outcount, datatype, {"outbuf", "outcount", "datatype"});
    const std::size_t size = stored.stored_size(data);
    const MPI_Aint start = advance(position, size, insize);
    if (size != 0)
      stored.read({&at(static_cast<const std::byte*>(inbuf), "inbuf") + start, size}, data,
                  datatype);
  });
}

int COUNTED(MPI_Pack_external_size)(const char* datarep, count_type incount, MPI_Datatype datatype,
                                    MPI_Aint* size) {
  return guarded(__func__, [&] {
    const region items{0, not_negative(incount, "incount"), type_of(datatype).shape.get()};
    at(size, "size") = static_cast<MPI_Aint>(packing_representation(datarep).stored_size(items));
  });
}
