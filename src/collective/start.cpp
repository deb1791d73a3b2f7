#include "collective/start.hpp"

#include "collective/algorithms.hpp"
#include "collective/choice.hpp"
#include "collective/device_staging.hpp"
#include "collective/outside.hpp"
#include "collective/shared_calls.hpp"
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
  // Its steps may still receive, so a strided output gets room that is one run.
  if (call.output.shape != nullptr) call.output.whole = all.scratch(call.output.whole.size());
  if (call.output.shapes != nullptr) call.output.list.clear();
  call.input.shape = call.output.shape = nullptr;
  call.input.shapes = call.output.shapes = nullptr;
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

bytes_view packed_copy(team all, const const_buffer_view& original) {
  const writable_bytes copy = all.scratch(original.size);
  all.copy(buffer_view(copy), original);
  return copy;
}

/// The input of a reduction: either its output, or apart from that.
bytes_view operand_of(team all, const collective_call& call) {
  const bytes_view in = call.input.whole;
  const bool is_shifted = in.data() != call.output.whole.data() && overlap(in, call.output.whole);
  return is_shifted ? packed_copy(all, const_buffer_view(in)) : in;
}

routine alltoall_maybe_in_place(team all, collective_call& call) {
  const auto out = output_parts::of(call.output, all.size);
  if (is_in_place(input_parts::of(call.input, all.size), out, all.size)) copy_input(all);
  return alltoall(all, input_parts::of(call.input, all.size), out);
}

// The algorithm gets packed copies of the strided buffers.
routine run_staged(team all, runner on_runs) {
  collective_call& call = all.run->call();
  const bool is_root = all.rank == call.root;
  // The program's buffer may be read-only in these two cases.
  const bool keeps_output =
      is_root &&
      (call.kind == collective_kind::broadcast ||
       (call.kind == collective_kind::scatter &&
        is_same(view_of(call.output), input_parts::of(call.input, all.size).view(all.rank))));
  if (call.input.is_strided()) copy_input(all);
  std::vector<std::pair<buffer_view, bytes_view>> staged;
  const auto stage = [&](writable_bytes& range, const layout* shape) {
    if (shape == nullptr && !(keeps_output && call.kind == collective_kind::scatter)) return;
    const buffer_view given(range.data(), range.size(), shape);
    range = all.scratch(range.size());
    keeps_output ? given.pack(0, range) : static_cast<void>(staged.emplace_back(given, range));
  };
  stage(call.output.whole, std::exchange(call.output.shape, nullptr));
  if (const layout* const* shapes = std::exchange(call.output.shapes, nullptr)) {
    for (writable_bytes& part : call.output.list) stage(part, *shapes++);
  }
  co_await on_runs(all);
  for (const auto& [given, bytes] : staged) {
    if (!all.has_failed()) given.unpack(0, bytes);
  }
}

routine run_with_devices(team all, runner on_runs) {
  device_staging buffers;
  co_await buffers.begin(all, device_staging::use::messages);
  co_await on_runs(all);
  co_await all.settle();
  co_await buffers.end(all);
}

// It still takes its turn, so that a rank whose call differs finds that out.
[[gnu::noinline]] operation* start_empty(collective_group& members, collective_call&& call,
                                         const call_signature& called) {
  if (members.turns.is_full() || call.keeper || members.loss != errc{} ||
      find_fault(call, members.rank, members.size)) {
    return start_in_turn(members, std::move(call), called, [](team all) {
      all.run->hears_nobody = true;
      if (const errc loss = all.run->members().loss; loss != errc{}) all.run->fail(loss, {});
      make_call_sound(all);
      return routine{};
    });
  }
  const turn taken = take_turn(members, called);
  members.turns.enter(taken.number);
  members.end_turn(taken.number, {});
  return nullptr;
}

}  // namespace

bool make_call_sound(team all) {
  collective_call& call = all.run->call();
  const auto fault = find_fault(call, all.rank, all.size);
  if (!fault) [[likely]] {
    return true;
  }
  all.run->fail(fault->code, fault->cause);
  if (fault->code == errc::invalid_rank) return false;
  replace_bad_buffers(all, call);
  return true;
}

void count_list(const collective_group& members, const collective_call& call) noexcept {
  std::uint64_t& bytes = members.counts_of(call.kind).bytes;
  bytes += common_size(call);
  if (call.kind != collective_kind::alltoall) return;
  for (const bytes_view part : call.input.list) bytes += part.size();
}

void copy_input(team all) {
  collective_buffer<const std::byte>& input = all.run->call().input;
  input.whole = packed_copy(all, view_of(input));
  for (std::size_t index = 0; index < input.list.size(); ++index) {
    bytes_view& part = input.list[index];
    part = packed_copy(
        all, {part.data(), part.size(), input.shapes != nullptr ? input.shapes[index] : nullptr});
  }
  input.shape = nullptr;
  input.shapes = nullptr;
}

routine run_builtin(team all) {
  collective_call& call = all.run->call();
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
    case collective_kind::allgather: return allgather(all, view_of(call.input), out_parts());
    case collective_kind::alltoall: return alltoall_maybe_in_place(all, call);
    case collective_kind::reduce_scatter: return reduce_scatter(all, in_parts(), out);
    default: return barrier(all);
  }
}

routine run_by_messages(team all, runner on_runs) {
  if (!make_call_sound(all)) return {};
  const collective_call& call = all.run->call();
  if (call.has_device_buffer()) [[unlikely]] {
    return run_with_devices(all, on_runs);
  }
  if (!call.input.is_strided() && !call.output.is_strided()) return on_runs(all);
  std::optional<routine> direct = on_runs == run_builtin ? move_strided(all, call) : std::nullopt;
  return direct ? std::move(*direct) : run_staged(all, on_runs);
}

operation* refuse_collective(collective_group& members) {
  operation* const refused = refuse_for(members.loss);
  refused->exception = members.comparison->report_mismatch(members);
  return refused;
}

operation* start_collective(collective_group& members, collective_call&& call) {
  if (members.tuning.outside != nullptr && is_taken_outside(members, call)) [[unlikely]] {
    return start_outside(members, std::move(call));
  }
  return members.shared && members.shared->area ? start_beside_area(members, std::move(call))
                                                : start_by_signature(members, std::move(call));
}

operation* start_by_signature(collective_group& members, collective_call&& call) {
  const call_signature called = call_signature::of(call);
  if (called.is_pairwise_list()) count_list(members, call);
  if (called.moves_nothing() && !members.tuning.check) [[unlikely]] {
    return start_empty(members, std::move(call), called);
  }
  if (takes_shared_memory(members, called)) return start_shared(members, std::move(call), called);
  if (!call.has_device_buffer()) [[likely]] {
    if (operation* const started = try_shortcut(members, call, called)) return started;
  }
  // With a plain pointer here, clang 14 cannot compile the coroutine for its sanitizer.
  return start_in_turn(members, std::move(call), called,
                       [](team all) { return run_by_messages(all); });
}

}  // namespace parley::detail
