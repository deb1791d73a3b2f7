#pragma once

#include "mpi/datatypes/element_types.hpp"
#include "mpi/datatypes/region.hpp"

namespace parley::mpi {

/// A way to store data that is not that of memory. Stored elements follow each other without gaps.
class representation {
 public:
  virtual ~representation() = default;

  /// Whether it runs the program's functions, which must be on the program's thread.
  [[nodiscard]] virtual bool is_the_programs() const noexcept = 0;

  /// `to` has the stored size of `data`, whose datatype is `type`.
  virtual void write(const region& data, MPI_Datatype type, writable_bytes to) const = 0;

  /// Fills the start of `data` with the whole elements in `from`, and returns their size in memory.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  virtual std::size_t read(bytes_view from, const region& data, MPI_Datatype type) const = 0;

  [[nodiscard]] std::size_t stored_size(const region& data) const;

  /// Where the stored elements of a datatype lie in a file. It is not committed.
  [[nodiscard]] shared_layout stored_layout(const layout& shape) const;

  [[nodiscard]] virtual MPI_Aint size_of(const element_type& element) const = 0;
};

const representation& external32();

/// Calls `visit(element, count)` for the basic elements of `items` in a row, in their order, for as
/// long as it returns true. So does this.
template <class Visit>
bool for_each_element(const layout& shape, MPI_Count items, Visit&& visit) {
  if (shape.element != nullptr && shape.element->family != type_family::pair)
    return visit(*shape.element, items * shape.elements);
  for (MPI_Count item = 0; item < items && !shape.blocks.empty(); ++item) {
    for (const layout::block& each : shape.blocks) {
      if (!for_each_element(*each.inner, each.length * each.repeats, visit)) return false;
    }
  }
  return true;
}

}  // namespace parley::mpi
