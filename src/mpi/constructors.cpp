// The constructors of derived datatypes.
#include <algorithm>

#include "mpi/datatype.hpp"

namespace parley::mpi {
namespace {

using integer_list = std::span<const int>;

std::vector<int> in_a_row(std::initializer_list<integer_list> lists) {
  std::vector<int> all;
  for (const integer_list each : lists) all.insert(all.end(), each.begin(), each.end());
  return all;
}

const shared_layout& old_layout(MPI_Datatype oldtype) { return type_of(oldtype, "oldtype").shape; }

void construct(MPI_Datatype* newtype, layout shape, recipe made_by, MPI_Datatype oldtype) {
  made_by.types = {hold_on(oldtype)};
  MPI_Datatype& result = at(newtype, "newtype");
  result = make_datatype(std::move(shape), std::move(made_by));
}

layout strided(MPI_Datatype oldtype, int count, int blocklength, MPI_Aint stride) {
  return compose({{old_layout(oldtype), 0, not_negative(blocklength, "blocklength", MPI_ERR_ARG),
                   not_negative(count, "count"), stride}});
}

/// `lengths` has one for all blocks, or one for each. Displacements of type `int` count elements.
template <class Displacement>
layout indexed(MPI_Datatype oldtype, integer_list lengths,
               std::span<const Displacement> displacements) {
  const shared_layout& inner = old_layout(oldtype);
  const MPI_Aint unit = std::is_same_v<Displacement, int> ? inner->extent() : 1;
  for (const int length : lengths) not_negative(length, "a block length", MPI_ERR_ARG);
  std::vector<layout::block> blocks;
  blocks.reserve(displacements.size());
  for (const Displacement each : displacements) {
    blocks.push_back(
        {inner, product_of(each, unit), lengths[lengths.size() == 1 ? 0 : blocks.size()]});
  }
  return compose(std::move(blocks));
}

/// Builds an array from its fastest dimension on. `select` gives the blocks of one dimension.
template <class Select>
layout array_of(MPI_Datatype oldtype, integer_list sizes, int order, Select select) {
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN) {
    refuse(MPI_ERR_ARG, "order ({}) is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order);
  }
  if (sizes.empty()) refuse(MPI_ERR_DIMS, "ndims is 0");
  shared_layout inner = old_layout(oldtype);
  for (std::size_t step = 0; step < sizes.size(); ++step) {
    const std::size_t axis = order == MPI_ORDER_C ? sizes.size() - 1 - step : step;
    const MPI_Aint extent =
        product_of(not_negative(sizes[axis], "a size", MPI_ERR_ARG), inner->extent());
    inner = share(resized(compose(select(axis, inner)), 0, extent));
  }
  return *inner;
}

/// One process's share of one dimension of a distributed array.
std::vector<layout::block> dealt(const shared_layout& inner, MPI_Count size, int how, int argument,
                                 int processes, int place) {
  MPI_Count length = argument;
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

int MPI_Type_contiguous(int count, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    construct(newtype, strided(oldtype, 1, not_negative(count, "count"), 0),
              {MPI_COMBINER_CONTIGUOUS, {count}}, oldtype);
  });
}

int MPI_Type_vector(int count, int blocklength, int stride, MPI_Datatype oldtype,
                    MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const MPI_Aint bytes = product_of(stride, old_layout(oldtype)->extent());
    construct(newtype, strided(oldtype, count, blocklength, bytes),
              {MPI_COMBINER_VECTOR, {count, blocklength, stride}}, oldtype);
  });
}

int MPI_Type_create_hvector(int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
                            MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    construct(newtype, strided(oldtype, count, blocklength, stride),
              {MPI_COMBINER_HVECTOR, {count, blocklength}, {stride}}, oldtype);
  });
}

int MPI_Type_indexed(int count, const int* blocklengths, const int* displacements,
                     MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto lengths = array_at(blocklengths, count, "blocklengths");
    const auto places = array_at(displacements, count, "displacements");
    construct(newtype, indexed(oldtype, lengths, places),
              {MPI_COMBINER_INDEXED, in_a_row({{&count, 1}, lengths, places})}, oldtype);
  });
}

int MPI_Type_create_hindexed(int count, const int* blocklengths, const MPI_Aint* displacements,
                             MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto lengths = array_at(blocklengths, count, "blocklengths");
    const auto places = array_at(displacements, count, "displacements");
    construct(
        newtype, indexed(oldtype, lengths, places),
        {MPI_COMBINER_HINDEXED, in_a_row({{&count, 1}, lengths}), {places.begin(), places.end()}},
        oldtype);
  });
}

int MPI_Type_create_indexed_block(int count, int blocklength, const int* displacements,
                                  MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto places = array_at(displacements, count, "displacements");
    construct(newtype, indexed(oldtype, {&blocklength, 1}, places),
              {MPI_COMBINER_INDEXED_BLOCK, in_a_row({std::array{count, blocklength}, places})},
              oldtype);
  });
}

int MPI_Type_create_hindexed_block(int count, int blocklength, const MPI_Aint* displacements,
                                   MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto places = array_at(displacements, count, "displacements");
    construct(newtype, indexed(oldtype, {&blocklength, 1}, places),
              {MPI_COMBINER_HINDEXED_BLOCK, {count, blocklength}, {places.begin(), places.end()}},
              oldtype);
  });
}

int MPI_Type_create_struct(int count, const int* blocklengths, const MPI_Aint* displacements,
                           const MPI_Datatype* types, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto lengths = array_at(blocklengths, count, "blocklengths");
    const auto places = array_at(displacements, count, "displacements");
    recipe made_by{
        MPI_COMBINER_STRUCT, in_a_row({{&count, 1}, lengths}), {places.begin(), places.end()}};
    std::vector<layout::block> blocks;
    for (MPI_Datatype each : array_at(types, count, "types")) {
      made_by.types.push_back(hold_on(each, "one of types"));
      blocks.push_back({type_of(each).shape, places[blocks.size()],
                        not_negative(lengths[blocks.size()], "a block length", MPI_ERR_ARG)});
    }
    MPI_Datatype& result = at(newtype, "newtype");
    result = make_datatype(compose(std::move(blocks), true), std::move(made_by));
  });
}

int MPI_Type_create_subarray(int ndims, const int* sizes, const int* subsizes, const int* starts,
                             int order, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto whole = array_at(sizes, not_negative(ndims, "ndims", MPI_ERR_DIMS), "sizes");
    const auto part = array_at(subsizes, ndims, "subsizes");
    const auto from = array_at(starts, ndims, "starts");
    const auto select = [&](std::size_t axis, const shared_layout& inner) {
      if (part[axis] < 0 || from[axis] < 0 || from[axis] > whole[axis] - part[axis]) {
        refuse(MPI_ERR_ARG, "in dimension {}, {} elements from {} on do not lie within {}", axis,
               part[axis], from[axis], whole[axis]);
      }
      return std::vector<layout::block>{{inner, from[axis] * inner->extent(), part[axis]}};
    };
    construct(newtype, array_of(oldtype, whole, order, select),
              {MPI_COMBINER_SUBARRAY, in_a_row({{&ndims, 1}, whole, part, from, {&order, 1}})},
              oldtype);
  });
}

int MPI_Type_create_darray(int size, int rank, int ndims, const int* gsizes, const int* distribs,
                           const int* dargs, const int* psizes, int order, MPI_Datatype oldtype,
                           MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto whole = array_at(gsizes, not_negative(ndims, "ndims", MPI_ERR_DIMS), "gsizes");
    const auto how = array_at(distribs, ndims, "distribs");
    const auto arguments = array_at(dargs, ndims, "dargs");
    const auto grid = array_at(psizes, ndims, "psizes");
    if (rank < 0 || rank >= size) refuse(MPI_ERR_RANK, "rank is {}, and size is {}", rank, size);
    std::vector<int> places(grid.size());
    MPI_Count processes = 1;
    for (std::size_t axis = grid.size(); axis-- > 0;) {
      if (grid[axis] <= 0) refuse(MPI_ERR_ARG, "psizes[{}] is {}", axis, grid[axis]);
      places[axis] = static_cast<int>(rank / processes % grid[axis]);
      processes = product_of(processes, grid[axis]);
    }
    if (processes != size)
      refuse(MPI_ERR_ARG, "psizes make {} processes, and size is {}", processes, size);
    const auto select = [&](std::size_t axis, const shared_layout& inner) {
      return dealt(inner, whole[axis], how[axis], arguments[axis], grid[axis], places[axis]);
    };
    construct(newtype, array_of(oldtype, whole, order, select),
              {MPI_COMBINER_DARRAY,
               in_a_row({std::array{size, rank, ndims}, whole, how, arguments, grid, {&order, 1}})},
              oldtype);
  });
}

int MPI_Type_create_resized(MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent,
                            MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    construct(newtype, resized(*old_layout(oldtype), lb, extent),
              {MPI_COMBINER_RESIZED, {}, {lb, extent}}, oldtype);
  });
}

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
