// What the overlap benchmarks need of Parley alone.
#include <algorithm>

#include "parley/function.hpp"
#include "ranks/parley_communicator.hpp"

namespace parley::bench {

void parley_communicator::start_collective(collective kind, std::span<double> input,
                                           std::span<double> output, request& started) {
  future<void>& done = started.sent;
  switch (kind) {
    case collective::barrier: done = world_.barrier(); break;
    case collective::broadcast:
      done = world_.broadcast(0, std::span{rank() == 0 ? input : output});
      break;
    case collective::reduce: done = world_.reduce(0, input, output, op::sum); break;
    case collective::allreduce: done = world_.allreduce(input, output, op::sum); break;
    case collective::scan: done = world_.scan(input, output, op::sum); break;
    case collective::exclusive_scan: done = world_.exclusive_scan(input, output, op::sum); break;
    case collective::gather: done = world_.gather(0, input, output); break;
    case collective::scatter: done = world_.scatter(0, input, output); break;
    case collective::allgather: done = world_.allgather(input, output); break;
    case collective::alltoall: done = world_.alltoall(input, output); break;
    case collective::reduce_scatter: done = world_.reduce_scatter(input, output, op::sum); break;
  }
}

/// The function copies its argument, for the check that follows, and returns its length.
overlap_result parley_communicator::time_overlapped_calls(const order& asked) {
  overlap_data data = overlap_data::transfer(0, 1, rank(), asked.bytes);
  const auto keep = world_.function("keep", [&](std::span<const double> given) {
    require_right(given.size() == data.output().size(), "a call");
    std::ranges::copy(given, data.output().begin());
    return given.size();
  });
  future<std::size_t> kept;
  overlapped_operation call = operation_on(data);
  if (rank() == 0) {
    call.start = [&] { kept = keep.call(1, data.input()); };
    call.wait = [&] { require_right(kept.get() == data.input().size(), "a call"); };
  }
  return overlap_on_rank_0(*this, call, data.bytes(), asked);
}

}  // namespace parley::bench
