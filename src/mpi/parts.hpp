#pragma once

#include "mpi/region.hpp"

namespace parley::mpi {

/// A collective's buffer that has a part for each peer, in any of the standard's forms. Nothing is
/// looked at until a part is wanted, since most ranks may give anything for the root's buffer.
class buffer_parts {
 public:
  /// Equal parts in a row.
  buffer_parts(const void* buffer, int count, MPI_Datatype type)
      : buffer_(buffer), count_(count), type_(type) {}

  /// Displacements count elements.
  buffer_parts(const void* buffer, const int* counts, const int* displacements, MPI_Datatype type)
      : buffer_(buffer),
        is_list_(true),
        type_(type),
        counts_(counts),
        displacements_(displacements) {}

  /// Displacements count bytes, and are `int` or `MPI_Aint`.
  template <class Displacement>
  buffer_parts(const void* buffer, const int* counts, const Displacement* displacements,
               const MPI_Datatype* types)
      : buffer_(buffer), is_list_(true), has_types_(true), counts_(counts), types_(types) {
    if constexpr (std::is_same_v<Displacement, int>) {
      displacements_ = displacements;
    } else {
      addresses_ = displacements;
    }
  }

  [[nodiscard]] bool is_in_place() const noexcept { return buffer_ == MPI_IN_PLACE; }
  [[nodiscard]] bool is_list() const noexcept { return is_list_; }

  /// The first so many equal parts.
  [[nodiscard]] region first(int parts, const region_names& names) const {
    return region_of(buffer_, MPI_Count{not_negative(count_, names.count)} * parts, type_, names);
  }

  [[nodiscard]] region part(int peer, const region_names& names) const {
    const int count = is_list_ ? (&at(counts_, "an array of counts"))[peer] : count_;
    MPI_Datatype type = has_types_ ? (&at(types_, "an array of datatypes"))[peer] : type_;
    const MPI_Aint place = !is_list_ ? MPI_Aint{count} * peer
                           : addresses_ != nullptr
                               ? addresses_[peer]
                               : (&at(displacements_, "an array of displacements"))[peer];
    if (has_types_ && buffer_ == MPI_BOTTOM) {  // then the displacement is an address
      return region_of(reinterpret_cast<const void*>(place), count, type, names);
    }
    region found = region_of(buffer_, count, type, names);
    found.origin += has_types_ ? place : place * found.shape->extent();
    return found;
  }

 private:
  const void* buffer_;
  bool is_list_ = false;
  bool has_types_ = false;
  int count_ = 0;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  const int* counts_ = nullptr;
  const int* displacements_ = nullptr;
  const MPI_Aint* addresses_ = nullptr;
  const MPI_Datatype* types_ = nullptr;
};

}  // namespace parley::mpi
