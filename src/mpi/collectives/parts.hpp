#pragma once

#include "mpi/datatypes/region.hpp"

namespace parley::mpi {

/// Finds only buffers that begin alike, which is how programs come to give one twice.
[[gnu::always_inline]] inline void refuse_alias(const region& in, const region& out) {
  if (in.origin == out.origin && in.shape == out.shape && in.size() != 0 && out.size() != 0)
    refuse(MPI_ERR_BUFFER, "the input is also the output; for a collective, give MPI_IN_PLACE");
}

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

/// The shares of a `reduce_scatter`: equal ones, or one for each rank.
class share_list {
 public:
  share_list(MPI_Count each) noexcept : each_(each) {}
  template <class Count>
  share_list(const Count* counts) noexcept : counts_(counts), is_list_(true) {}

  [[nodiscard]] bool is_list() const noexcept { return is_list_; }

  [[nodiscard]] MPI_Count of(int rank) const {
    return is_list_ ? not_negative(counts_.entry(rank, "recvcounts"), "one of recvcounts")
                    : not_negative(each_, "recvcount");
  }

  /// The sum of those of the lower ranks.
  [[nodiscard]] MPI_Count before(int rank) const {
    if (!is_list_) return product_of(of(0), rank);
    MPI_Count sum = 0;
    for (int lower = 0; lower < rank; ++lower) sum = sum_of(sum, of(lower));
    return sum;
  }

 private:
  MPI_Count each_ = 0;
  number_list counts_;
  bool is_list_ = false;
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
  [[nodiscard]] bool begins_as(const buffer_parts& other) const noexcept {
    return buffer_ == other.buffer_;
  }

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
