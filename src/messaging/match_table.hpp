#pragma once

#include <cstddef>
#include <vector>

#include "base/intrusive_list.hpp"
#include "messaging/match_key.hpp"

namespace parley::detail {

/// A search along a list costs less than hashing for so many steps.
inline constexpr int longest_linear_search = 8;

/// A hash table from `Node::key` to the nodes with exactly that key, oldest first. Nodes are linked
/// through `Node::in_bucket`, and are not owned.
template <class Node>
class match_table {
 public:
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  [[nodiscard]] Node* oldest(match_key key) noexcept { return first_with(key, bucket(key)); }

  void insert(Node& node) {
    if (size_ > mask_) grow();
    ++size_;
    link(node);
  }

  /// Moves a node before those for which `is_later` holds.
  template <class Predicate>
  void move_forward(Node& node, Predicate is_later) noexcept {
    intrusive_list<Node>& nodes = bucket(node.key);
    nodes.template erase<&Node::in_bucket>(node);
    nodes.template insert<&Node::in_bucket>(node, is_later);
  }

  void erase(Node& node) noexcept { erase(node, bucket(node.key)); }

  [[nodiscard]] std::vector<Node*> all() const {
    std::vector<Node*> nodes;
    for (const intrusive_list<Node>& each : buckets_) {
      for (Node* node = each.first; node != nullptr; node = node->in_bucket.next) {
        nodes.push_back(node);
      }
    }
    return nodes;
  }

 private:
  static constexpr std::size_t first_buckets = 64;

  intrusive_list<Node>& bucket(match_key key) noexcept {
    const std::uint64_t packed = static_cast<std::uint32_t>(key.tag) ^
                                 (std::uint64_t{static_cast<std::uint32_t>(key.peer)} << 20U) ^
                                 (std::uint64_t{key.context} << 36U);
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return buckets_[((packed * golden_ratio) >> 40U) & mask_];
  }

  static Node* first_with(match_key key, const intrusive_list<Node>& nodes) noexcept {
    Node* node = nodes.first;
    while (node != nullptr && !(node->key == key)) node = node->in_bucket.next;
    return node;
  }

  void erase(Node& node, intrusive_list<Node>& nodes) noexcept {
    --size_;
    nodes.template erase<&Node::in_bucket>(node);
  }

  void link(Node& node) noexcept { bucket(node.key).template append<&Node::in_bucket>(node); }

  [[gnu::noinline]] void grow() {
    const std::vector<Node*> nodes = all();
    buckets_ = std::vector<intrusive_list<Node>>(buckets_.size() * 4);
    mask_ = buckets_.size() - 1;
    for (Node* node : nodes) link(*node);
  }

  std::vector<intrusive_list<Node>> buckets_ = std::vector<intrusive_list<Node>>(first_buckets);
  std::size_t mask_ = first_buckets - 1;
  std::size_t size_ = 0;
};

}  // namespace parley::detail
