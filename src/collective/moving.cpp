// The algorithms that move data without combining it.
#include "collective/algorithms.hpp"
#include "collective/tree.hpp"

namespace parley::detail {
namespace {

// More at once would only fill the peers' queues.
constexpr int peers_at_once = 32;

template <class Byte>
std::span<Byte> blocks(std::span<Byte> whole, std::size_t block_size, int first, int count = 1) {
  return whole.subspan(static_cast<std::size_t>(first) * block_size,
                       static_cast<std::size_t>(count) * block_size);
}

/// Copies `from` to `to`, starting at `offset` and going around.
void copy_rotated(team ranks, writable_bytes to, bytes_view from, std::size_t offset) {
  ranks.copy(to, from.subspan(offset));
  ranks.copy(to.last(offset), from.first(offset));
}

}  // namespace

routine barrier_dissemination(team ranks) {
  for (int distance = 1; distance < ranks.size; distance *= 2) {
    co_await ranks.exchange(ranks.after(ranks.rank, distance), {},
                            ranks.before(ranks.rank, distance), {});
  }
}

routine broadcast_tree(team ranks, int root, buffer_view data, tree_shape shape) {
  const rank_tree tree(ranks, root, shape);
  if (!tree.is_root()) {
    ranks.receive(tree.parent_rank(), data);
    co_await ranks.settle();
  }
  // The largest subtree has the longest way to go.
  for (int index = tree.children() - 1; index >= 0; --index) {
    ranks.send(tree.rank_of(tree.child(index)), data);
  }
  co_await ranks.settle();
}

routine broadcast_ring(team ranks, int root, writable_bytes data) {
  const output_parts pieces(data, ranks.size);
  co_await scatter_flat(ranks, root, input_parts(data, ranks.size), pieces.view(ranks.rank));
  // The root lacks nothing, and its buffer is only read.
  const int next = ranks.after(ranks.rank, 1);
  for (int step = 0; step < ranks.size - 1; ++step) {
    if (next != root) ranks.send(next, pieces[ranks.before(ranks.rank, step)]);
    if (ranks.rank != root) {
      ranks.receive(ranks.before(ranks.rank, 1), pieces[ranks.before(ranks.rank, step + 1)]);
    }
    co_await ranks.settle();
  }
}

routine gather_flat(team ranks, int root, const_buffer_view in, output_parts out) {
  if (ranks.rank == root) {
    ranks.copy(out.view(root), in);
    for (int peer = 0; peer < ranks.size; ++peer) {
      if (peer != root) ranks.receive(peer, out.view(peer));
    }
  } else {
    ranks.send(root, in);
  }
  co_await ranks.settle();
}

routine gather_binomial(team ranks, int root, bytes_view in, writable_bytes out) {
  const rank_tree tree(ranks, root, tree_shape::binomial);
  const std::size_t block = in.size();
  bytes_view subtree = in;
  if (tree.children() > 0) {
    const writable_bytes room =
        ranks.scratch(block * static_cast<std::size_t>(tree.subtree_size(tree.node())));
    ranks.copy(room, in);
    for (int index = 0; index < tree.children(); ++index) {
      const int child = tree.child(index);
      ranks.receive(tree.rank_of(child),
                    blocks(room, block, child - tree.node(), tree.subtree_size(child)));
    }
    co_await ranks.settle();
    subtree = room;
  }
  if (tree.is_root()) {
    copy_rotated(ranks, out, subtree, block * static_cast<std::size_t>(ranks.before(0, root)));
  } else {
    ranks.send(tree.parent_rank(), subtree);
    co_await ranks.settle();
  }
}

routine scatter_flat(team ranks, int root, input_parts in, buffer_view out) {
  if (ranks.rank == root) {
    for (int peer = 0; peer < ranks.size; ++peer) {
      if (peer != root) ranks.send(peer, in.view(peer));
    }
  } else {
    ranks.receive(root, out);
  }
  co_await ranks.settle();
  if (ranks.rank == root) ranks.copy(out, in.view(root));
}

routine scatter_binomial(team ranks, int root, bytes_view in, writable_bytes out) {
  const rank_tree tree(ranks, root, tree_shape::binomial);
  const std::size_t block = out.size();
  const writable_bytes subtree =
      tree.children() == 0
          ? out
          : ranks.scratch(block * static_cast<std::size_t>(tree.subtree_size(tree.node())));
  if (tree.is_root()) {
    copy_rotated(ranks, subtree, in, block * static_cast<std::size_t>(root));
  } else {
    ranks.receive(tree.parent_rank(), subtree);
    co_await ranks.settle();
  }
  for (int index = tree.children() - 1; index >= 0; --index) {
    const int child = tree.child(index);
    ranks.send(tree.rank_of(child),
               blocks(subtree, block, child - tree.node(), tree.subtree_size(child)));
  }
  ranks.copy(out, subtree.first(block));
  co_await ranks.settle();
}

routine allgather_ring(team ranks, const_buffer_view own, output_parts data) {
  if (ranks.size == 1) ranks.copy(data.view(ranks.rank), own);
  for (int step = 0; step < ranks.size - 1; ++step) {
    ranks.send(ranks.after(ranks.rank, 1),
               step == 0 ? own : const_buffer_view(data.view(ranks.before(ranks.rank, step))));
    ranks.receive(ranks.before(ranks.rank, 1), data.view(ranks.before(ranks.rank, step + 1)));
    if (step == 0) ranks.copy(data.view(ranks.rank), own);  // while that travels
    co_await ranks.settle();
  }
}

routine allgather_flat(team ranks, output_parts data) {
  co_await gather_flat(ranks, 0, data.view(ranks.rank), data);
  co_await broadcast_tree(ranks, 0, buffer_view(data.whole()), tree_shape::flat);
}

// A rank collects the parts in the order that starts with its own, and doubles them in each round.
routine allgather_bruck(team ranks, output_parts data) {
  const writable_bytes collected = ranks.scratch(data.total_size());
  ranks.copy(collected, data[ranks.rank]);
  std::size_t filled = data[ranks.rank].size();
  for (int held = 1; held < ranks.size; held *= 2) {
    std::size_t leaving = 0;
    std::size_t coming = 0;
    for (int index = 0; index < std::min(held, ranks.size - held); ++index) {
      leaving += data[ranks.after(ranks.rank, index)].size();
      coming += data[ranks.after(ranks.rank, held + index)].size();
    }
    co_await ranks.exchange(ranks.before(ranks.rank, held), collected.first(leaving),
                            ranks.after(ranks.rank, held), collected.subspan(filled, coming));
    filled += coming;
  }
  bytes_view rest = collected;
  for (int index = 0; index < ranks.size; ++index) {
    const writable_bytes part = data[ranks.after(ranks.rank, index)];
    ranks.copy(part, rest.first(part.size()));
    rest = rest.subspan(part.size());
  }
}

routine alltoall_pairwise(team ranks, input_parts in, output_parts out) {
  for (int distance = 1; distance < ranks.size; ++distance) {
    const int to = ranks.after(ranks.rank, distance);
    const int from = ranks.before(ranks.rank, distance);
    ranks.send(to, in.view(to));
    ranks.receive(from, out.view(from));
    if (distance % peers_at_once == 0) co_await ranks.settle();
  }
  ranks.copy(out.view(ranks.rank), in.view(ranks.rank));
  co_await ranks.settle();
}

// The block at place `d` has to travel `d` ranks on, and makes one hop for each bit of `d`.
routine alltoall_bruck(team ranks, bytes_view in, writable_bytes out) {
  const auto count = static_cast<std::size_t>(ranks.size);
  const std::size_t block = in.size() / count;
  const writable_bytes travelling = ranks.scratch(in.size());
  const writable_bytes leaving = ranks.scratch(count / 2 * block);
  const writable_bytes coming = ranks.scratch(count / 2 * block);
  copy_rotated(ranks, travelling, in, block * static_cast<std::size_t>(ranks.rank));
  for (int bit = 1; bit < ranks.size; bit *= 2) {
    int packed = 0;
    for (int place = bit; place < ranks.size; place = (place + 1) | bit) {
      ranks.copy(blocks(leaving, block, packed++), blocks(travelling, block, place));
    }
    co_await ranks.exchange(ranks.after(ranks.rank, bit), blocks(leaving, block, 0, packed),
                            ranks.before(ranks.rank, bit), blocks(coming, block, 0, packed));
    packed = 0;
    for (int place = bit; place < ranks.size; place = (place + 1) | bit) {
      ranks.copy(blocks(travelling, block, place), blocks(coming, block, packed++));
    }
  }
  for (int place = 0; place < ranks.size; ++place) {
    ranks.copy(blocks(out, block, ranks.before(ranks.rank, place)),
               blocks(travelling, block, place));
  }
}

}  // namespace parley::detail
