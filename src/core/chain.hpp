#pragma once

namespace parley::detail {

/// An intrusive list that keeps the order of insertion. It owns nothing.
template <class Node>
struct chain {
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

  template <links Node::*Links>
  void erase(Node& node) noexcept {
    const auto [previous, next] = node.*Links;
    (previous != nullptr ? (previous->*Links).next : first) = next;
    (next != nullptr ? (next->*Links).previous : last) = previous;
  }

  Node* first = nullptr;
  Node* last = nullptr;
};

}  // namespace parley::detail
