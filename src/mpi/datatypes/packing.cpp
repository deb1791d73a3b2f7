#include "mpi/communicators/communicator.hpp"
#include "mpi/datatypes/representation.hpp"

namespace parley::mpi {
namespace {

/// Moves `position` past `bytes`, and returns where it was.
template <class Count>
Count advance(Count* position, std::size_t bytes, Count limit) {
  const Count start = not_negative(at(position, "position"), "position", MPI_ERR_ARG);
  if (std::cmp_greater(bytes, not_negative(limit, "the size") - start)) {
    refuse(MPI_ERR_TRUNCATE, "{} bytes from position {} on do not lie within {}", bytes, start,
           limit);
  }
  *position += static_cast<Count>(bytes);
  return start;
}

const representation& packing_representation(const char* datarep) {
  if (plain_word(&at(datarep, "datarep")) != "external32")
    refuse(MPI_ERR_UNSUPPORTED_DATAREP, "datarep is '{}', and must be 'external32'", datarep);
  return external32();
}

}  // namespace
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/datatypes/packing.inc"
#include "mpi/both_widths.inc"
