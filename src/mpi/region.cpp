// Packing. A packed buffer holds the data's own bytes, and nothing else.
#include "mpi/region.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

#include "mpi/communicator.hpp"

namespace parley::mpi {
namespace {

// A column of numbers would otherwise cost a call for each.
void copy_run(void* to, const void* from, std::size_t bytes) noexcept {
  if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else {
    std::memcpy(to, from, bytes);
  }
}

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

void region::pack(std::byte* to) const noexcept {
  auto take = [&to](MPI_Aint address, MPI_Count bytes) {
    copy_run(to, reinterpret_cast<const void*>(address), static_cast<std::size_t>(bytes));
    to += bytes;
    return true;
  };
  for_each_run(*shape, count, origin, take);
}

void region::unpack(bytes_view packed) const noexcept {
  auto give = [&packed](MPI_Aint address, MPI_Count room) {
    const std::size_t bytes = std::min(static_cast<std::size_t>(room), packed.size());
    copy_run(reinterpret_cast<void*>(address), packed.data(), bytes);
    packed = packed.subspan(bytes);
    return !packed.empty();
  };
  if (!packed.empty()) for_each_run(*shape, count, origin, give);
}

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
