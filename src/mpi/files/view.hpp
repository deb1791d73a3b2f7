#pragma once

#include <vector>

#include "mpi/files/datareps.hpp"
#include "mpi/files/descriptor.hpp"

namespace parley::mpi {

/// The bytes of a file that a rank sees. A *position* counts its elementary types.
class file_view {
 public:
  /// Checks them.
  explicit file_view(MPI_Offset displacement = 0, MPI_Datatype etype = MPI_BYTE,
                     MPI_Datatype filetype = MPI_BYTE, const representation* stored = nullptr);

  /// Throws if the filetype goes backwards, or overlaps itself in a file that can be written. Of
  /// a large one it sees only the start, but accesses are right in any order.
  void require_order(bool is_writable) const;

  /// Null if the file has the bytes of memory.
  [[nodiscard]] const representation* stored() const noexcept { return stored_; }

  [[nodiscard]] MPI_Offset displacement() const noexcept { return displacement_; }
  [[nodiscard]] MPI_Datatype etype() const noexcept { return etype_.get(); }
  [[nodiscard]] MPI_Datatype filetype() const noexcept { return filetype_.get(); }

  /// Throws unless they are whole.
  [[nodiscard]] MPI_Offset positions_in(std::size_t bytes) const;

  /// Where so many bytes from that position on lie, in their order.
  [[nodiscard]] std::vector<extent> extents_of(MPI_Offset position, std::size_t bytes) const;

  [[nodiscard]] MPI_Offset offset_of(MPI_Offset position) const;

  /// The first position that lies outside a file of that size.
  [[nodiscard]] MPI_Offset end_in(MPI_Offset size) const;

 private:
  MPI_Offset displacement_;
  datatype_hold etype_;
  datatype_hold filetype_;
  const representation* stored_;
  MPI_Count unit_;
  shared_layout tile_;  // of `filetype_`, as it is stored
};

}  // namespace parley::mpi
