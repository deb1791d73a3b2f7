#pragma once

#include <algorithm>
#include <bit>

#include "collective/algorithms.hpp"

namespace parley::detail {

/// One rank's view of a tree. Nodes count from the root around the circle of ranks, and a subtree
/// is a run of nodes that starts with its own root.
class rank_tree {
 public:
  rank_tree(team ranks, int root, tree_shape shape) noexcept
      : ranks_(ranks),
        root_(root),
        node_(ranks.before(ranks.rank, root)),
        is_flat_(shape == tree_shape::flat) {}

  [[nodiscard]] int node() const noexcept { return node_; }
  [[nodiscard]] bool is_root() const noexcept { return node_ == 0; }
  [[nodiscard]] int rank_of(int node) const noexcept { return ranks_.after(root_, node); }

  [[nodiscard]] int parent_rank() const noexcept {
    return rank_of(is_flat_ ? 0 : node_ & (node_ - 1));
  }

  [[nodiscard]] int subtree_size(int node) const noexcept {
    if (node == 0) return ranks_.size;
    return is_flat_ ? 1 : std::min(node & -node, ranks_.size - node);
  }

  [[nodiscard]] int children() const noexcept {
    const int below = subtree_size(node_) - 1;
    return is_flat_ ? below : static_cast<int>(std::bit_width(static_cast<unsigned>(below)));
  }

  /// In rising order.
  [[nodiscard]] int child(int index) const noexcept {
    return node_ + (is_flat_ ? index + 1 : 1 << index);
  }

 private:
  team ranks_;
  int root_;
  int node_;
  bool is_flat_;
};

}  // namespace parley::detail
