#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>

namespace parley::detail {

/// Hands out parts of the offsets from zero to a size, the lowest that fits first.
class free_ranges {
 public:
  explicit free_ranges(std::size_t size) : size_(size), gaps_{{0, size}} {}

  std::optional<std::size_t> take(std::size_t size) {
    const auto gap =
        std::ranges::find_if(gaps_, [size](const auto& each) { return each.second >= size; });
    if (gap == gaps_.end()) return std::nullopt;
    auto rest = gaps_.extract(gap);
    const std::size_t start = rest.key();
    rest.key() += size;
    rest.mapped() -= size;
    if (rest.mapped() != 0) gaps_.insert(std::move(rest));
    return start;
  }

  void give_back(std::size_t start, std::size_t size) {
    if (const auto next = gaps_.extract(start + size)) size += next.mapped();
    const auto made = gaps_.emplace(start, size).first;
    if (made == gaps_.begin()) return;
    if (auto& [earlier, length] = *std::prev(made); earlier + length == start) {
      length += size;
      gaps_.erase(made);
    }
  }

  [[nodiscard]] bool is_all_free() const noexcept {
    return !gaps_.empty() && gaps_.begin()->second == size_;
  }

 private:
  std::size_t size_;
  std::map<std::size_t, std::size_t> gaps_;  // their sizes, by their starts
};

}  // namespace parley::detail
