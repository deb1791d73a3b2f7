#include "collective/arguments.hpp"

#include <fmt/format.h>

#include "collective/algorithms.hpp"

namespace parley::detail {
namespace {

using call_kind = collective_kind;
using possible_fault = std::optional<argument_fault>;

template <class... Values>
[[gnu::cold, gnu::noinline]] possible_fault bad_argument(const collective_call& call,
                                                         fmt::format_string<Values...> text,
                                                         Values... values) {
  return argument_fault{
      errc::invalid_argument,
      fmt::format("{}: {}", name_of(call.kind), fmt::format(text, std::move(values)...))};
}

/// `buffer` must have a part for each rank, and this rank's must have `own_size` bytes.
template <class Byte>
possible_fault fault_in_parts(const collective_call& call, const collective_buffer<Byte>& buffer,
                              int rank, int size, std::size_t own_size) {
  const char* const role = std::is_const_v<Byte> ? "input" : "output";
  const auto count = static_cast<std::size_t>(size);
  if (!buffer.is_list) {
    if (buffer.whole.size() == own_size * count) return std::nullopt;
    return bad_argument(call, "the {} has {} bytes, and not {} for each of {} ranks", role,
                        buffer.whole.size(), own_size, size);
  }
  if (buffer.list.size() != count) {
    return bad_argument(call, "the {} is a list of {} parts, and the group has {} ranks", role,
                        buffer.list.size(), size);
  }
  const std::size_t given = buffer.list[static_cast<std::size_t>(rank)].size();
  if (given == own_size) return std::nullopt;
  return bad_argument(call, "this rank's part of the {} has {} bytes, and not {}", role, given,
                      own_size);
}

possible_fault fault_in_alltoall(const collective_call& call, int rank, int size) {
  const auto& list = call.input.list;
  const auto index = static_cast<std::size_t>(rank);
  const std::size_t own_size = call.input.is_list
                                   ? (index < list.size() ? list[index].size() : 0)
                                   : call.input.whole.size() /
                                         (static_cast<std::size_t>(size) * call.element_size) *
                                         call.element_size;
  if (auto found = fault_in_parts(call, call.input, rank, size, own_size)) return found;
  return fault_in_parts(call, call.output, rank, size, own_size);
}

bool has_list(const collective_call& call) noexcept {
  return call.input.is_list || call.output.is_list;
}

struct pair_sizes {
  std::uint64_t given = 0;
  std::uint64_t expected = 0;
};

/// What a sound call with a list has for `peer`, and expects of it.
pair_sizes sizes_between(const collective_call& call, team all, int peer) {
  const auto in = [&] { return input_parts::of(call.input, all.size)[peer].size(); };
  const auto out = [&] { return output_parts::of(call.output, all.size)[peer].size(); };
  const std::size_t whole_in = call.input.whole.size();
  const std::size_t whole_out = call.output.whole.size();
  switch (call.kind) {
    case call_kind::gather:
      return {peer == call.root ? whole_in : 0, all.rank == call.root ? out() : 0};
    case call_kind::scatter:
      return {all.rank == call.root ? in() : 0, peer == call.root ? whole_out : 0};
    case call_kind::allgather: return {whole_in, out()};
    case call_kind::reduce_scatter: return {in(), whole_out};
    default: return {in(), out()};
  }
}

/// What a rank tells the others about its call.
struct call_summary {
  std::uint64_t size;
  std::uint64_t element_size;
  pair_sizes from_odd_peer;
  int odd_peer;  ///< One that has another size for this rank than it expects, or -1.
  int root;
  std::uint32_t operation;
  call_kind kind;
  bool has_list;
  bool reduces;
  bool is_faulty;
};

/// Empty if there is none.
std::string difference_between(const call_summary& first, const call_summary& other, int rank) {
  const std::string_view name = name_of(first.kind);
  if (first.kind != other.kind) {
    return fmt::format("they called different kinds: rank 0 {}, and rank {} {}", name, rank,
                       name_of(other.kind));
  }
  if (first.root != other.root) {
    return fmt::format("they gave {} different roots: rank 0 gave {}, and rank {} gave {}", name,
                       first.root, rank, other.root);
  }
  if (first.has_list != other.has_list) {
    return fmt::format("rank {} gave {} a list of parts, and rank {} did not",
                       first.has_list ? 0 : rank, name, first.has_list ? rank : 0);
  }
  if (first.operation != other.operation ||
      (first.reduces && first.operation != identity_for_any_elements &&
       first.element_size != other.element_size)) {
    return fmt::format("ranks 0 and {} gave {} different operations or types", rank, name);
  }
  if (!first.has_list && first.size != other.size) {
    return fmt::format("they gave {} different sizes: rank 0 gave {} bytes, and rank {} gave {}",
                       name, first.size, rank, other.size);
  }
  return {};
}

void judge(collective& run, const std::vector<call_summary>& calls, const possible_fault& own) {
  const auto at = [&](const call_summary& each) { return static_cast<int>(&each - calls.data()); };
  const std::string_view name = name_of(calls.front().kind);
  for (const call_summary& each : calls) {
    const std::string difference = difference_between(calls.front(), each, at(each));
    if (!difference.empty()) return run.fail(errc::collective_mismatch, difference);
  }
  if (own) return run.fail(own->code, own->cause);
  for (const call_summary& each : calls) {
    if (!each.is_faulty) continue;
    return run.fail(errc::collective_mismatch,
                    fmt::format("rank {} gave {} buffers whose sizes do not fit", at(each), name));
  }
  for (const call_summary& each : calls) {
    if (each.odd_peer < 0) continue;
    return run.fail(
        errc::collective_mismatch,
        fmt::format(
            "they gave {} different sizes: rank {} has {} bytes for rank {}, which expects {}",
            name, each.odd_peer, each.from_odd_peer.given, at(each), each.from_odd_peer.expected));
  }
}

}  // namespace

const char* name_of(collective_kind kind) noexcept {
  constexpr std::array names{"barrier",
                             "broadcast",
                             "reduce",
                             "allreduce",
                             "scan",
                             "exclusive_scan",
                             "gather",
                             "scatter",
                             "allgather",
                             "alltoall",
                             "reduce_scatter",
                             "split or duplicate",
                             "the making of a window",
                             "a window's fence or close",
                             "quiesce",
                             "shrink"};
  return names[static_cast<std::size_t>(kind)];
}

const char* label_of(collective_kind kind) noexcept {
  switch (kind) {
    case collective_kind::split: return "split";
    case collective_kind::window: return "make_window";
    case collective_kind::fence: return "fence";
    default: return name_of(kind);
  }
}

std::optional<argument_fault> find_fault(const collective_call& call, int rank, int size) {
  if (call.root < 0 || call.root >= size) [[unlikely]] {
    possible_fault found =
        bad_argument(call, "the group has ranks 0 to {}, and no root {}", size - 1, call.root);
    found->code = errc::invalid_rank;
    return found;
  }
  const std::size_t in = call.input.whole.size();
  const std::size_t out = call.output.whole.size();
  switch (call.kind) {
    case call_kind::reduce:
      if (rank != call.root) return std::nullopt;
      [[fallthrough]];
    case call_kind::allreduce:
    case call_kind::scan:
    case call_kind::exclusive_scan:
      if (in == out) return std::nullopt;
      return bad_argument(call, "the input has {} bytes, and the output {}", in, out);
    case call_kind::gather:
      if (rank != call.root) return std::nullopt;
      [[fallthrough]];
    case call_kind::allgather: return fault_in_parts(call, call.output, rank, size, in);
    case call_kind::scatter:
      if (rank != call.root) return std::nullopt;
      [[fallthrough]];
    case call_kind::reduce_scatter: return fault_in_parts(call, call.input, rank, size, out);
    case call_kind::alltoall: return fault_in_alltoall(call, rank, size);
    default: return std::nullopt;
  }
}

// The steps are the same whatever was called, so they match even if the calls do not.
routine compare_calls(team all) {
  const collective_call& call = all.run->call();
  const possible_fault fault = find_fault(call, all.rank, all.size);
  const auto count = static_cast<std::size_t>(all.size);
  std::vector<std::uint64_t> given(count);
  std::vector<std::uint64_t> expected(count);
  for (std::size_t peer = 0; peer < count && has_list(call) && !fault; ++peer) {
    const pair_sizes sizes = sizes_between(call, all, static_cast<int>(peer));
    given[peer] = sizes.given;
    expected[peer] = sizes.expected;
  }
  std::vector<std::uint64_t> offered(count);
  co_await alltoall_bruck(all, bytes_of(given), bytes_of(offered));

  std::vector<call_summary> calls(count);
  call_summary& mine = calls[static_cast<std::size_t>(all.rank)];
  mine = {.size = common_size(call),
          .element_size = call.element_size,
          .odd_peer = -1,
          .root = call.root,
          .operation = call.combine.identity,
          .kind = call.kind,
          .has_list = has_list(call),
          .reduces = call.combine.fold != nullptr,
          .is_faulty = fault.has_value()};
  for (std::size_t peer = 0; peer < count && mine.odd_peer < 0; ++peer) {
    if (offered[peer] == expected[peer]) continue;
    mine.odd_peer = static_cast<int>(peer);
    mine.from_odd_peer = {offered[peer], expected[peer]};
  }
  co_await allgather_bruck(all, output_parts(bytes_of(calls), all.size));
  if (!all.has_failed()) judge(*all.run, calls, fault);
}

}  // namespace parley::detail
