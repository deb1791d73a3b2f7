#pragma once

#include <mpi.h>

#include <optional>
#include <span>

#include "mpi/layout.hpp"
#include "parley/binding.hpp"

namespace parley::mpi {

/// The standard's groups of types, which decide what operations a type has.
enum class type_family { text, integer, floating, complex, logical, byte, pair };

/// A predefined datatype.
struct element_type {
  MPI_Datatype handle;
  const char* name;
  type_family family;
  std::size_t size;                               ///< Without padding, as in a message.
  std::optional<experimental::number_kind> kind;  ///< If Parley computes with it.
  layout (*make_layout)();

  /// For what Parley has no reduction of its own: logical operations, complex numbers and pairs.
  experimental::fold_function (*own_fold)(MPI_Op operation);
};

std::span<const element_type> element_types();

}  // namespace parley::mpi
