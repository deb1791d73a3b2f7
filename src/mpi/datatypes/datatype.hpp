#pragma once

#include <array>
#include <string>

#include "mpi/communicators/attributes.hpp"
#include "mpi/datatypes/layout.hpp"
#include "mpi/environment/errors.hpp"
#include "mpi/handles.hpp"

namespace parley::mpi {

/// Keeps a datatype's handle valid, also after the program has freed it.
using datatype_hold = std::shared_ptr<MPI_ABI_Datatype>;

/// The arguments that a datatype was made with.
struct recipe {
  int combiner = MPI_COMBINER_NAMED;
  std::vector<int> integers = {};
  std::vector<MPI_Aint> addresses = {};
  std::vector<MPI_Count> large_counts = {};
  std::vector<datatype_hold> types = {};
};

struct datatype {
  shared_layout shape;
  recipe made_by = {};
  int depth = 0;  ///< Of the types that it was made from.
  bool is_committed = false;
  bool is_predefined = false;  ///< Though it is in the table: one of Fortran's kinds.
  std::string name = {};
  attribute_list<MPI_Datatype> attributes = {};
  std::weak_ptr<MPI_ABI_Datatype> self = {};
  std::vector<datatype_hold> held_by_program = {};  ///< One for each handle that it must free.
};

/// By the last byte of their handles. They are made as the library loads, and never destroyed.
extern const std::array<datatype*, 256> predefined_types;

/// Likewise the sizes of those that have no gaps; zero for any other.
extern const std::array<std::uint8_t, 256> plain_sizes;

/// The size of so many of those cannot overflow. The test vanishes for an `int`.
constexpr bool is_plain_count(MPI_Count count) noexcept {
  return count >= 0 && count <= INT64_MAX / UINT8_MAX;
}

inline datatype* find_predefined(MPI_Datatype type) noexcept {
  const std::uintptr_t index = bits_of(type) - bits_of(MPI_DATATYPE_NULL);
  return index < predefined_types.size() ? predefined_types[index] : nullptr;
}

datatype& derived_type(MPI_Datatype type, const char* argument);

inline datatype& type_of(MPI_Datatype type, const char* argument = "datatype") {
  datatype* const predefined = find_predefined(type);
  return predefined != nullptr ? *predefined : derived_type(type, argument);
}

inline const layout& committed_layout(MPI_Datatype type, const char* argument = "datatype") {
  const datatype& found = type_of(type, argument);
  if (!found.is_committed) refuse(MPI_ERR_TYPE, "{} has not been committed", argument);
  return *found.shape;
}

datatype_hold hold_on(MPI_Datatype type, const char* argument = "datatype");

/// The program must free it once more.
MPI_Datatype hand_to_program(const datatype_hold& held);

MPI_Datatype make_datatype(layout shape, recipe made_by);

}  // namespace parley::mpi
