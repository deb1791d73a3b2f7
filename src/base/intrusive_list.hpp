#pragma once

#include <utility>

namespace parley::detail {

/// An intrusive list that keeps the order of insertion. It owns nothing.
template <class Node>
struct intrusive_list {
  struct links {
    Node* previous = nullptr;
    Node* next = nullptr;
  };

  template <links Node::*Links>
  void append(Node& node) noexcept {
    node.*Links = {last, nullptr};
    (last != nullptr ? (last->*Links).next : first) = &node;
    last = &node;
  }

  /// Puts `node` before the first for which `is_later` holds.
  template <links Node::*Links, class Predicate>
  void insert(Node& node, Predicate is_later) noexcept {
    Node* next = first;
    while (next != nullptr && !is_later(*next)) next = (next->*Links).next;
    if (next == nullptr) return append<Links>(node);
    Node* const previous = std::exchange((next->*Links).previous, &node);
    node.*Links = {previous, next};
    (previous != nullptr ? (previous->*Links).next : first) = &node;
  }

  template <links Node::*Links>
  void erase(Node& node) noexcept {
    const auto [previous, next] = node.*Links;
    (previous != nullptr ? (previous->*Links).next : first) = next;
    (next != nullptr ? (next->*Links).previous : last) = previous;
  }

  /// It must not be empty.
  template <links Node::*Links>
  void pop_first() noexcept {
    first = (first->*Links).next;
    (first != nullptr ? (first->*Links).previous : last) = nullptr;
  }

  Node* first = nullptr;
  Node* last = nullptr;
};

}  // namespace parley::detail
