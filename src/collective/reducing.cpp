// The algorithms that combine data. Each result is computed once and then copied, or computed from
// the same operands in the same order, so that all ranks get the same bits.
#include <bit>

#include "collective/algorithms.hpp"
#include "collective/tree.hpp"

namespace parley::detail {
namespace {

using allreduce_algorithm = routine (*)(team, bytes_view, writable_bytes);

settling fold_with(team ranks, int peer, bytes_view mine, bytes_view theirs, writable_bytes out) {
  return ranks.rank < peer ? ranks.fold(mine, theirs, out) : ranks.fold(theirs, mine, out);
}

/// Room for a peer's operand: `out` while that does not hold this rank's, and else `spare`, which
/// is made the first time. Later operands are no larger.
writable_bytes room_for_operand(team ranks, bytes_view mine, writable_bytes out,
                                writable_bytes& spare) {
  if (mine.data() != out.data()) return out;
  if (spare.empty()) spare = ranks.scratch(out.size());
  return spare.first(out.size());
}

routine double_recursively(team ranks, bytes_view in, writable_bytes out) {
  writable_bytes spare;
  for (int bit = 1; bit < ranks.size; bit *= 2) {
    const int peer = ranks.rank ^ bit;
    const writable_bytes theirs = room_for_operand(ranks, in, out, spare);
    co_await ranks.exchange(peer, in, peer, theirs);
    co_await fold_with(ranks, peer, in, theirs, out);
    in = out;
  }
  ranks.copy(out, in);
}

// Partners split what is left between them, the nearest first, which keeps the order of the ranks.
routine halve_and_double(team ranks, bytes_view in, writable_bytes out, int bit,
                         writable_bytes spare) {
  const int peer = ranks.rank ^ bit;
  const output_parts results(out, 2, ranks.element_size());
  const input_parts operands(in, 2, ranks.element_size());
  const int kept = ranks.rank < peer ? 0 : 1;
  const writable_bytes theirs = room_for_operand(ranks, operands[kept], results[kept], spare);
  co_await ranks.exchange(peer, operands[1 - kept], peer, theirs);
  co_await fold_with(ranks, peer, operands[kept], theirs, results[kept]);
  if (bit * 2 < ranks.size) {
    co_await halve_and_double(ranks, results[kept], results[kept], bit * 2, spare);
  }
  co_await ranks.exchange(peer, results[kept], peer, results[1 - kept]);
}

routine halve_from_the_start(team ranks, bytes_view in, writable_bytes out) {
  if (ranks.size > 1) return halve_and_double(ranks, in, out, 1, {});
  ranks.copy(out, in);
  return {};
}

// The first ranks pair up, so that a power of two is left to run `among_the_rest`.
routine pair_up_first(team ranks, bytes_view in, writable_bytes out,
                      allreduce_algorithm among_the_rest) {
  const auto left = static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks.size)));
  const int pairs = ranks.size - left;
  const bool is_paired = ranks.rank < 2 * pairs;
  const int partner = ranks.rank ^ 1;
  if (is_paired && partner < ranks.rank) {
    ranks.send(partner, in);
    co_await ranks.settle();
    ranks.receive(partner, out);
    co_await ranks.settle();
    co_return;
  }
  if (is_paired) {
    writable_bytes spare;
    const writable_bytes theirs = room_for_operand(ranks, in, out, spare);
    ranks.receive(partner, theirs);
    co_await ranks.settle();
    co_await ranks.fold(in, theirs, out);
    in = out;
  }
  std::vector<int> members;
  members.reserve(static_cast<std::size_t>(left));
  for (int index = 0; index < left; ++index) {
    members.push_back(ranks.in_group(index + std::min(index, pairs)));
  }
  const team rest{ranks.run, members.data(), is_paired ? ranks.rank / 2 : ranks.rank - pairs, left,
                  ranks.is_crowded};
  co_await among_the_rest(rest, in, out);
  if (is_paired) ranks.send(partner, out);
  co_await ranks.settle();
}

routine on_a_power_of_two(team ranks, bytes_view in, writable_bytes out, allreduce_algorithm run) {
  if ((ranks.size & (ranks.size - 1)) == 0) return run(ranks, in, out);
  return pair_up_first(ranks, in, out, run);
}

/// An inclusive scan in place, among the ranks from `first` on.
routine scan_from(team ranks, int first, writable_bytes sum, writable_bytes theirs) {
  for (int distance = 1; distance < ranks.size - first; distance *= 2) {
    const bool hears = ranks.rank - distance >= first;
    if (distance < ranks.size - ranks.rank) ranks.send(ranks.rank + distance, sum);
    if (hears) ranks.receive(ranks.rank - distance, theirs);
    co_await ranks.settle();
    if (hears) co_await ranks.fold(theirs, sum, sum);
  }
}

}  // namespace

routine reduce_tree(team ranks, int root, bytes_view in, writable_bytes out, tree_shape shape) {
  // Only a tree from rank 0 has its subtrees in the order of the ranks.
  const int top = ranks.commutes() ? root : 0;
  const rank_tree tree(ranks, top, shape);
  if (tree.children() > 0) {
    const writable_bytes sum = out.empty() ? ranks.scratch(in.size()) : out;
    writable_bytes spare;
    for (int index = 0; index < tree.children(); ++index) {
      const writable_bytes theirs = room_for_operand(ranks, in, sum, spare);
      ranks.receive(tree.rank_of(tree.child(index)), theirs);
      co_await ranks.settle();
      co_await ranks.fold(in, theirs, sum);
      in = sum;
    }
  }
  if (tree.is_root() && top == root) {
    ranks.copy(out, in);
    co_return;
  }
  ranks.send(tree.is_root() ? root : tree.parent_rank(), in);
  co_await ranks.settle();
  if (ranks.rank == root) ranks.receive(top, out);
  co_await ranks.settle();
}

routine reduce_rabenseifner(team ranks, int root, bytes_view in, writable_bytes out) {
  const input_parts operands(in, ranks.size, ranks.element_size());
  const output_parts results(out, ranks.size, ranks.element_size());
  const writable_bytes mine =
      ranks.rank == root ? results[root] : ranks.scratch(operands[ranks.rank].size());
  const auto reduce_scatter = ranks.commutes() ? reduce_scatter_ring : reduce_scatter_pairwise;
  co_await reduce_scatter(ranks, operands, mine);
  co_await gather_flat(ranks, root, buffer_view(mine), results);
}

routine allreduce_flat(team ranks, bytes_view in, writable_bytes out) {
  co_await reduce_tree(ranks, 0, in, out, tree_shape::flat);
  co_await broadcast_tree(ranks, 0, buffer_view(out), tree_shape::flat);
}

routine allreduce_doubling(team ranks, bytes_view in, writable_bytes out) {
  return on_a_power_of_two(ranks, in, out, double_recursively);
}

routine allreduce_rabenseifner(team ranks, bytes_view in, writable_bytes out) {
  return on_a_power_of_two(ranks, in, out, halve_from_the_start);
}

routine allreduce_ring(team ranks, bytes_view in, writable_bytes out) {
  const output_parts results(out, ranks.size, ranks.element_size());
  co_await reduce_scatter_ring(ranks, input_parts(in, ranks.size, ranks.element_size()),
                               results[ranks.rank]);
  co_await allgather_ring(ranks, results.view(ranks.rank), results);
}

routine reduce_scatter_tree(team ranks, input_parts in, writable_bytes out, tree_shape shape) {
  const writable_bytes sum = ranks.scratch(in.total_size());
  std::vector<bytes_view> results;
  writable_bytes rest = sum;
  for (int peer = 0; peer < ranks.size; ++peer) {
    ranks.copy(rest, in[peer]);
    results.emplace_back(rest.first(in[peer].size()));
    rest = rest.subspan(in[peer].size());
  }
  co_await reduce_tree(ranks, 0, sum, sum, shape);
  if (in.is_list() || shape == tree_shape::flat) {
    co_await scatter_flat(ranks, 0, input_parts(results), buffer_view(out));
  } else {
    co_await scatter_binomial(ranks, 0, sum, out);
  }
}

routine reduce_scatter_pairwise(team ranks, input_parts in, writable_bytes out) {
  const output_parts operands(
      ranks.scratch(in[ranks.rank].size() * static_cast<std::size_t>(ranks.size)), ranks.size);
  co_await alltoall_pairwise(ranks, in, operands);
  for (int peer = 1; peer < ranks.size; ++peer) {
    co_await ranks.fold(operands[0], operands[peer], operands[0]);
  }
  ranks.copy(out, operands[0]);
}

// The sum of a part starts at the rank after its owner, and grows on its way around the ring.
routine reduce_scatter_ring(team ranks, input_parts in, writable_bytes out) {
  std::size_t largest = 0;
  for (int peer = 0; peer < ranks.size; ++peer) largest = std::max(largest, in[peer].size());
  writable_bytes room = ranks.scratch(largest);
  writable_bytes other_room = ranks.scratch(ranks.size > 2 ? largest : 0);
  bytes_view sum = in[ranks.before(ranks.rank, 1)];
  for (int distance = 2; distance <= ranks.size; ++distance) {
    const bytes_view mine = in[ranks.before(ranks.rank, distance)];
    const writable_bytes theirs = room.first(mine.size());
    co_await ranks.exchange(ranks.after(ranks.rank, 1), sum, ranks.before(ranks.rank, 1), theirs);
    const bool ends_here = distance == ranks.size && out.size() == mine.size() &&
                           (mine.data() == out.data() || !overlap(mine, out));
    const writable_bytes result = ends_here ? out : theirs;
    co_await ranks.fold(theirs, mine, result);
    sum = result;
    std::swap(room, other_room);
  }
  ranks.copy(out, sum);
}

routine scan_doubling(team ranks, bytes_view in, writable_bytes out) {
  ranks.copy(out, in);
  co_await scan_from(ranks, 0, out, ranks.scratch(in.size()));
}

routine exclusive_scan_doubling(team ranks, bytes_view in, writable_bytes out) {
  const writable_bytes theirs = ranks.scratch(in.size());
  if (ranks.rank + 1 < ranks.size) ranks.send(ranks.rank + 1, in);
  if (ranks.rank > 0) ranks.receive(ranks.rank - 1, theirs);
  co_await ranks.settle();
  if (ranks.rank == 0) co_return;
  ranks.copy(out, theirs);
  co_await scan_from(ranks, 1, out, theirs);
}

}  // namespace parley::detail
