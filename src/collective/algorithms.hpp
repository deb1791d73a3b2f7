#pragma once

#include "collective/collective.hpp"

// The algorithms. An input and its output are the same buffer, or do not overlap, unless one of
// them has parts. Those that do not say otherwise combine in the order of the ranks. Those that
// take a view take strided parts too, and so do `allgather_ring` and `alltoall_pairwise`.
namespace parley::detail {

enum class tree_shape : bool { binomial, flat };

// moving.cpp

routine barrier_dissemination(team ranks);
routine broadcast_tree(team ranks, int root, buffer_view data, tree_shape shape);

/// Scatters, and then gathers around a ring.
routine broadcast_ring(team ranks, int root, writable_bytes data);

routine gather_flat(team ranks, int root, const_buffer_view in, output_parts out);
routine gather_binomial(team ranks, int root, bytes_view in, writable_bytes out);
routine scatter_flat(team ranks, int root, input_parts in, buffer_view out);
routine scatter_binomial(team ranks, int root, bytes_view in, writable_bytes out);

/// `own` is this rank's part in its place, or overlaps no part.
routine allgather_ring(team ranks, const_buffer_view own, output_parts data);

/// This rank's part is in its place already.
routine allgather_bruck(team ranks, output_parts data);

/// Gathers at rank 0, and broadcasts. The parts are no list.
routine allgather_flat(team ranks, output_parts data);

/// `in` and `out` do not overlap.
routine alltoall_pairwise(team ranks, input_parts in, output_parts out);
routine alltoall_bruck(team ranks, bytes_view in, writable_bytes out);

// reducing.cpp

/// Except at the root, `out` is empty or may be overwritten.
routine reduce_tree(team ranks, int root, bytes_view in, writable_bytes out, tree_shape shape);

/// Reduce-scatters, and then gathers.
routine reduce_rabenseifner(team ranks, int root, bytes_view in, writable_bytes out);

routine allreduce_flat(team ranks, bytes_view in, writable_bytes out);
routine allreduce_doubling(team ranks, bytes_view in, writable_bytes out);
routine allreduce_rabenseifner(team ranks, bytes_view in, writable_bytes out);

/// Reduces, and then scatters.
routine reduce_scatter_tree(team ranks, input_parts in, writable_bytes out, tree_shape shape);
routine reduce_scatter_pairwise(team ranks, input_parts in, writable_bytes out);

/// Only for an operation that commutes.
routine reduce_scatter_ring(team ranks, input_parts in, writable_bytes out);
routine allreduce_ring(team ranks, bytes_view in, writable_bytes out);

routine scan_doubling(team ranks, bytes_view in, writable_bytes out);
routine exclusive_scan_doubling(team ranks, bytes_view in, writable_bytes out);

}  // namespace parley::detail
