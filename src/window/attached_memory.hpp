#pragma once

#include <bit>
#include <cstdint>
#include <map>

#include "parley/component/bytes.hpp"

namespace parley::detail {

/// The memory that other ranks may reach through a dynamic window. The lane guards it.
class attached_memory {
 public:
  /// False if it overlaps any.
  bool add(writable_bytes memory) {
    const auto start = std::bit_cast<std::uintptr_t>(memory.data());
    const auto next = ends_.lower_bound(start);
    if (next != ends_.end() && next->first < start + memory.size()) return false;
    if (next != ends_.begin() && std::prev(next)->second > start) return false;
    ends_.emplace(start, start + memory.size());
    return true;
  }

  bool remove(const std::byte* start) {
    const auto found = ends_.find(std::bit_cast<std::uintptr_t>(start));
    if (found == ends_.end()) return false;
    ends_.erase(found);
    return true;
  }

  /// Null unless all of those bytes are attached, in one piece or in several that touch.
  [[nodiscard]] std::byte* find(std::uintptr_t start, std::size_t bytes) const noexcept {
    auto piece = ends_.upper_bound(start);
    if (piece == ends_.begin()) return nullptr;
    std::uintptr_t end = std::prev(piece)->second;
    for (; piece != ends_.end() && piece->first == end; ++piece) end = piece->second;
    return start <= end && bytes <= end - start ? std::bit_cast<std::byte*>(start) : nullptr;
  }

 private:
  std::multimap<std::uintptr_t, std::uintptr_t> ends_;  // by start; empty pieces may share one
};

}  // namespace parley::detail
