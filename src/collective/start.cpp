#include "collective/start.hpp"

#include "collective/algorithms.hpp"
#include "collective/choice.hpp"
#include "collective/shortcut.hpp"
#include "reactor/refusals.hpp"

namespace parley::detail {
namespace {

template <class Byte>
void give_parts(team all, collective_buffer<Byte>& buffer, std::size_t part_size) {
  const auto count = static_cast<std::size_t>(all.size);
  if (buffer.is_list) {
    buffer.list.resize(count);
  } else {
    buffer.whole = all.scratch(part_size * count);
  }
}

// A rank with bad buffers still takes its steps, on buffers of the shape that the others assume.
[[gnu::cold]] void replace_bad_buffers(team all, collective_call& call) {
  const std::size_t in = call.input.whole.size();
  switch (call.kind) {
    case collective_kind::alltoall:
      give_parts(all, call.input, in / static_cast<std::size_t>(all.size));
      return give_parts(all, call.output, in / static_cast<std::size_t>(all.size));
    case collective_kind::gather:
    case collective_kind::allgather: return give_parts(all, call.output, in);
    case collective_kind::scatter:
    case collective_kind::reduce_scatter:
      return give_parts(all, call.input, call.output.whole.size());
    default: call.output.whole = all.scratch(in);
  }
}

bytes_view copy_of(team all, bytes_view original) {
  const writable_bytes copy = all.scratch(original.size());
  all.copy(copy, original);
  return copy;
}

/// The input of a reduction: either its output, or apart from that.
bytes_view operand_of(team all, const collective_call& call) {
  const bytes_view in = call.input.whole;
  const bool is_shifted = in.data() != call.output.whole.data() && overlap(in, call.output.whole);
  return is_shifted ? copy_of(all, in) : in;
}

routine alltoall_maybe_in_place(team all, collective_call& call) {
  const auto out = output_parts::of(call.output, all.size);
  auto in = input_parts::of(call.input, all.size);
  bool is_in_place = overlap(in.whole(), out.whole());
  for (int peer = 0; peer < all.size && (in.is_list() || out.is_list()); ++peer) {
    is_in_place = is_in_place || overlap(in[peer], out[peer]);
  }
  if (is_in_place) {
    call.input.whole = copy_of(all, call.input.whole);
    for (bytes_view& part : call.input.list) part = copy_of(all, part);
    in = input_parts::of(call.input, all.size);
  }
  return alltoall(all, in, out);
}

routine run_call(team all) {
  collective_call& call = all.run->call();
  if (const auto fault = find_fault(call, all.rank, all.size)) [[unlikely]] {
    all.run->fail(fault->code, fault->cause);
    if (fault->code == errc::invalid_rank) return {};
    replace_bad_buffers(all, call);
  }
  const bool is_root = all.rank == call.root;
  const writable_bytes out = call.output.whole;
  // Away from the root a list may be empty, and is only asked whether it is one.
  const auto in_parts = [&] { return input_parts::of(call.input, all.size); };
  const auto out_parts = [&] { return output_parts::of(call.output, all.size); };
  switch (call.kind) {
    case collective_kind::broadcast: return broadcast(all, call.root, out);
    case collective_kind::reduce:
      return reduce(all, call.root, operand_of(all, call), is_root ? out : writable_bytes{});
    case collective_kind::allreduce: return allreduce(all, operand_of(all, call), out);
    case collective_kind::scan: return scan_doubling(all, call.input.whole, out);
    case collective_kind::exclusive_scan:
      return exclusive_scan_doubling(all, call.input.whole, out);
    case collective_kind::gather: return gather(all, call.root, call.input.whole, out_parts());
    case collective_kind::scatter: return scatter(all, call.root, in_parts(), out);
    case collective_kind::allgather:
      all.copy(out_parts()[all.rank], call.input.whole);
      return allgather(all, out_parts());
    case collective_kind::alltoall: return alltoall_maybe_in_place(all, call);
    case collective_kind::reduce_scatter: return reduce_scatter(all, in_parts(), out);
    default: return barrier(all);
  }
}

}  // namespace

operation* refuse_collective(collective_group& members) {
  operation* const refused = refuse_for(members.loss);
  refused->exception = members.comparison->report_mismatch(members);
  return refused;
}

operation* start_collective(collective_group& members, collective_call&& call) {
  if (call.kind == collective_kind::allreduce) {
    if (operation* const started = try_short_allreduce(members, call)) return started;
  } else if (call.kind == collective_kind::alltoall) {
    if (operation* const started = try_short_alltoall(members, call)) return started;
  }
  const call_signature called = call_signature::of(call);
  return start_in_turn(members, std::move(call), called, [](team all) { return run_call(all); });
}

}  // namespace parley::detail
