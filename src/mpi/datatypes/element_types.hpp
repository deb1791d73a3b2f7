#pragma once

#include <mpi.h>

#include <optional>
#include <span>

#include "mpi/datatypes/layout.hpp"
#include "parley/binding.hpp"

namespace parley::mpi {

/// The standard's groups of types, which decide what operations a type has.
enum class type_family { text, integer, floating, complex, logical, byte, pair };

/// How `external32` stores a type that is no pair.
struct external_form {
  std::size_t size = 0;

  /// For so many elements in a row. It returns false if a value does not fit.
  bool (*write)(const std::byte* from, std::byte* to, std::size_t count) = nullptr;
  void (*read)(const std::byte* from, std::byte* to, std::size_t count) = nullptr;
};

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
  external_form external = {};
};

std::span<const element_type> element_types();

}  // namespace parley::mpi
