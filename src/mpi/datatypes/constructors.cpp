// The constructors of derived datatypes.
#include <algorithm>

#include "mpi/bindings/other_abis.hpp"
#include "mpi/datatypes/datatype.hpp"

namespace parley::mpi {
namespace {

template <class Number>
using numbers = std::span<const Number>;

/// Sorts a constructor's arguments into a recipe. A `_c` function files all its counts and
/// addresses as large counts.
template <class Count>
class recipe_writer {
 public:
  explicit recipe_writer(int combiner) : made_{combiner} {}

  recipe_writer& integers(std::initializer_list<numbers<int>> lists) {
    for (const numbers<int> each : lists) append(made_.integers, each);
    return *this;
  }

  recipe_writer& counts(std::initializer_list<numbers<Count>> lists) {
    for (const numbers<Count> each : lists) append(list_for(made_.integers), each);
    return *this;
  }

  recipe_writer& addresses(numbers<MPI_Aint> list) {
    append(list_for(made_.addresses), list);
    return *this;
  }

  recipe take() { return std::move(made_); }

 private:
  template <class Number>
  static void append(std::vector<Number>& all, numbers<Number> more) {
    all.insert(all.end(), more.begin(), more.end());
  }

  template <class List>
  auto& list_for(List& narrow) {
    if constexpr (std::is_same_v<Count, int>) {
      return narrow;
    } else {
      return made_.large_counts;
    }
  }

  recipe made_;
};

const shared_layout& old_layout(MPI_Datatype oldtype) { return type_of(oldtype, "oldtype").shape; }

void construct(MPI_Datatype* newtype, layout shape, recipe made_by, MPI_Datatype oldtype) {
  made_by.types = {hold_on(oldtype)};
  MPI_Datatype& result = at(newtype, "newtype");
  result = make_datatype(std::move(shape), std::move(made_by));
}

layout strided(MPI_Datatype oldtype, MPI_Count count, MPI_Count blocklength, MPI_Aint stride) {
  return compose({{old_layout(oldtype), 0, not_negative(blocklength, "blocklength", MPI_ERR_ARG),
                   not_negative(count, "count"), stride}});
}

enum class counted_in : bool { elements, bytes };

/// `lengths` has one for all blocks, or one for each.
template <class Count, class Displacement>
layout indexed(MPI_Datatype oldtype, numbers<Count> lengths, numbers<Displacement> displacements,
               counted_in units) {
  const shared_layout& inner = old_layout(oldtype);
  const MPI_Aint unit = units == counted_in::elements ? inner->extent() : 1;
  for (const Count length : lengths) not_negative(length, "a block length", MPI_ERR_ARG);
  std::vector<layout::block> blocks;
  blocks.reserve(displacements.size());
  for (const Displacement each : displacements) {
    blocks.push_back(
        {inner, product_of(each, unit), lengths[lengths.size() == 1 ? 0 : blocks.size()]});
  }
  layout made = compose(std::move(blocks));
  if (units == counted_in::elements) made.unit = inner;
  return made;
}

/// Builds an array from its fastest dimension on. `select` gives the blocks of one dimension.
template <class Count, class Select>
layout array_of(MPI_Datatype oldtype, numbers<Count> sizes, int order, Select select) {
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN) {
    refuse(MPI_ERR_ARG, "order ({}) is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order);
  }
  if (sizes.empty()) refuse(MPI_ERR_DIMS, "ndims is 0");
  shared_layout inner = old_layout(oldtype);
  for (std::size_t step = 0; step < sizes.size(); ++step) {
    const std::size_t axis = order == MPI_ORDER_C ? sizes.size() - 1 - step : step;
    const MPI_Aint extent =
        product_of(not_negative(sizes[axis], "a size", MPI_ERR_ARG), inner->extent());
    layout made = resized(compose(select(axis, inner)), 0, extent);
    made.unit = inner;
    made.own_bounds = layout::given_bounds::in_units;
    inner = share(std::move(made));
  }
  return *inner;
}

/// One process's share of one dimension of a distributed array.
std::vector<layout::block> dealt(const shared_layout& inner, MPI_Count size, int how, int argument,
                                 int processes, int place) {
  MPI_Count length = argument == other_abis::block_of_19 ? 19 : argument;
  if (how == MPI_DISTRIBUTE_NONE) return {{inner, 0, size}};
  if (argument == MPI_DISTRIBUTE_DFLT_DARG) {
    length = how == MPI_DISTRIBUTE_BLOCK
                 ? std::max<MPI_Count>((size + processes - 1) / processes, 1)
                 : 1;
  }
  if ((how != MPI_DISTRIBUTE_BLOCK && how != MPI_DISTRIBUTE_CYCLIC) || length <= 0 ||
      (how == MPI_DISTRIBUTE_BLOCK && length * processes < size)) {
    refuse(MPI_ERR_ARG, "distribution {} with darg {} cannot deal {} elements to {} processes", how,
           argument, size, processes);
  }
  const MPI_Count first = place * length;
  const MPI_Count cycle = length * processes;
  const MPI_Count whole = size < first + length ? 0 : (size - first - length) / cycle + 1;
  const MPI_Count last = first + whole * cycle;
  const MPI_Aint unit = inner->extent();
  return {{inner, first * unit, length, whole, cycle * unit},
          {inner, last * unit, std::max<MPI_Count>(size - last, 0)}};
}

}  // namespace

extern "C" {

int MPI_Type_dup(MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const datatype& original = type_of(oldtype, "oldtype");
    at(newtype, "newtype") = MPI_DATATYPE_NULL;
    attribute_list<MPI_Datatype> attributes = original.attributes.copied(oldtype);
    construct(newtype, *original.shape, {MPI_COMBINER_DUP}, oldtype);
    type_of(*newtype).attributes = std::move(attributes);
    type_of(*newtype).is_committed = original.is_committed;
  });
}

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/datatypes/constructors.inc"
#include "mpi/both_widths.inc"
