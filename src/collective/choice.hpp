#pragma once

#include "collective/collective.hpp"

// Each collective of a whole group, by the algorithm that suits its size and the group's hosts. The
// choice rests only on what all ranks have in common. Buffers are as in algorithms.hpp.
namespace parley::detail {

/// Whether a barrier or a short allreduce takes the usual algorithm among all ranks at once, with
/// no check before it. `forced` is its parameter's value.
bool takes_the_plain_way(const collective_group& members, algorithm forced) noexcept;

routine barrier(team all);
routine broadcast(team all, int root, writable_bytes data);
routine reduce(team all, int root, bytes_view in, writable_bytes out);
routine allreduce(team all, bytes_view in, writable_bytes out);
routine gather(team all, int root, bytes_view in, output_parts out);
routine scatter(team all, int root, input_parts in, writable_bytes out);
routine allgather(team all, output_parts data);  ///< This rank's part is in its place.
routine allgather(team all, const const_buffer_view& in, output_parts out);
routine alltoall(team all, input_parts in, output_parts out);
routine reduce_scatter(team all, input_parts in, writable_bytes out);

/// For a sound call with a strided buffer. Nothing if its algorithm needs runs of bytes.
std::optional<routine> move_strided(team all, const collective_call& call);

}  // namespace parley::detail
