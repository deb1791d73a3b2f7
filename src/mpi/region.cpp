// Packing. A packed buffer holds the data's own bytes, and nothing else.
#include "mpi/region.hpp"

#include <climits>

#include "mpi/communicator.hpp"

namespace parley::mpi {
namespace {

/// Moves `position` past `bytes`, and returns where it was.
int advance(int* position, std::size_t bytes, int size) {
  const int start = not_negative(at(position, "position"), "position", MPI_ERR_ARG);
  if (std::cmp_greater(bytes, not_negative(size, "the size") - start)) {
    refuse(MPI_ERR_TRUNCATE, "{} bytes from position {} on do not lie within {}", bytes, start,
           size);
  }
  *position += static_cast<int>(bytes);
  return start;
}

}  // namespace

extern "C" {

int MPI_Pack(const void* inbuf, int incount, MPI_Datatype datatype, void* outbuf, int outsize,
             int* position, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    communicator_of(comm);
    const region data = region_of(inbuf, incount, datatype, {"inbuf", "incount", "datatype"});
    const int start = advance(position, data.size(), outsize);
    if (data.size() != 0) data.pack(&at(static_cast<std::byte*>(outbuf), "outbuf") + start);
  });
}

int MPI_Unpack(const void* inbuf, int insize, int* position, void* outbuf, int outcount,
               MPI_Datatype datatype, MPI_Comm comm) {
  return guarded(__func__, comm, [&] {
    communicator_of(comm);
    const region data = region_of(outbuf, outcount, datatype, {"outbuf", "outcount", "datatype"});
    const int start = advance(position, data.size(), insize);
    if (data.size() != 0)
      data.unpack({&at(static_cast<const std::byte*>(inbuf), "inbuf") + start, data.size()});
  });
}

int MPI_Pack_size(int incount, MPI_Datatype datatype, MPI_Comm comm, int* size) {
  return guarded(__func__, comm, [&] {
    communicator_of(comm);
    const MPI_Count bytes =
        product_of(not_negative(incount, "incount"), type_of(datatype).shape->size);
    at(size, "size") = bytes <= INT_MAX ? static_cast<int>(bytes) : MPI_UNDEFINED;
  });
}

}  // extern "C"
}  // namespace parley::mpi
