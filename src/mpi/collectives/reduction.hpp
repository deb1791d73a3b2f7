#pragma once

#include <optional>

#include "mpi/datatypes/element_types.hpp"
#include "mpi/datatypes/region.hpp"

namespace parley::mpi {

/// Parley's own operation for `operation` on that type, if it has one.
std::optional<experimental::builtin> native_operation(MPI_Op operation, const element_type& type);

struct reduction_arguments {
  [[nodiscard, gnu::always_inline]] region output(MPI_Count count) const {
    return region_of(recvbuf, count, type, {"recvbuf", "count", "datatype"});
  }
  [[nodiscard, gnu::always_inline]] region input(MPI_Count count) const {
    return region_of(sendbuf, count, type, {"sendbuf", "count", "datatype"});
  }

  const void* sendbuf;
  void* recvbuf;
  MPI_Datatype type;
  MPI_Op operation;
};

/// What reduces the packed data of a datatype.
struct packed_reduction {
  experimental::reduction combine;
  std::size_t element_size;
};

/// Throws unless the standard defines `operation` on `type`, or the program made it.
packed_reduction reduction_for(MPI_Op operation, MPI_Datatype type);

/// The same, into a new `combine`, and from a table for predefined ones. Returns the element size.
std::size_t describe_reduction(experimental::reduction& combine, MPI_Op operation,
                               MPI_Datatype type);

bool is_made_by_program(MPI_Op operation);

}  // namespace parley::mpi
