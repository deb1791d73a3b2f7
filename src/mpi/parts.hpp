#pragma once

#include "mpi/region.hpp"

namespace parley::mpi {

/// The program's array of counts or displacements, of either width. It may be null.
class number_list {
 public:
  number_list() = default;
  number_list(const int* numbers) noexcept : narrow_(numbers) {}
  number_list(const MPI_Count* numbers) noexcept : wide_(numbers) {}

  [[nodiscard]] MPI_Count entry(int index, const char* argument) const {
    return wide_ != nullptr ? wide_[index] : (&at(narrow_, argument))[index];
  }

 private:
  const int* narrow_ = nullptr;
  const MPI_Count* wide_ = nullptr;
};

/// A collective's buffer that has a part for each peer, in any of the standard's forms. Nothing is
/// looked at until a part is wanted, since most ranks may give anything for the root's buffer.
class buffer_parts {
 public:
  /// Equal parts in a row.
  buffer_parts(const void* buffer, MPI_Count count, MPI_Datatype type)
      : buffer_(buffer), count_(count), type_(type) {}

  /// Displacements count elements.
  buffer_parts(const void* buffer, number_list counts, number_list displacements, MPI_Datatype type)
      : buffer_(buffer),
        is_list_(true),
        type_(type),
        counts_(counts),
        displacements_(displacements) {}

  /// Displacements count bytes.
  buffer_parts(const void* buffer, number_list counts, number_list displacements,
               const MPI_Datatype* types)
      : buffer_(buffer),
        is_list_(true),
        has_types_(true),
        counts_(counts),
        displacements_(displacements),
        types_(types) {}

  [[nodiscard]] bool is_in_place() const noexcept { return buffer_ == MPI_IN_PLACE; }
  [[nodiscard]] bool is_list() const noexcept { return is_list_; }

  /// The first so many equal parts.
  [[nodiscard, gnu::always_inline]] region first(int parts, const region_names& names) const {
    return region_of(buffer_, product_of(not_negative(count_, names.count), parts), type_, names);
  }

  [[nodiscard]] region part(int peer, const region_names& names) const {
    const MPI_Count count = is_list_ ? counts_.entry(peer, "an array of counts") : count_;
    MPI_Datatype type = has_types_ ? (&at(types_, "an array of datatypes"))[peer] : type_;
    const MPI_Aint place = is_list_ ? displacements_.entry(peer, "an array of displacements")
                                    : product_of(count, peer);
    if (has_types_ && buffer_ == MPI_BOTTOM) {  // then the displacement is an address
      return region_of(reinterpret_cast<const void*>(place), count, type, names);
    }
    region found = region_of(buffer_, count, type, names);
    found.origin += has_types_ ? place : product_of(place, found.shape->extent());
    return found;
  }

 private:
  const void* buffer_;
  bool is_list_ = false;
  bool has_types_ = false;
  MPI_Count count_ = 0;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  number_list counts_;
  number_list displacements_;
  const MPI_Datatype* types_ = nullptr;
};

}  // namespace parley::mpi
