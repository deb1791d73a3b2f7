#pragma once

#include <algorithm>
#include <functional>

#include "parley/component/bytes.hpp"
#include "parley/detail/collective_call.hpp"

namespace parley::detail {

/// A view of a buffer that has a part for each rank.
template <class Byte>
class parts {
 public:
  /// Cuts `whole` between its elements, as evenly as can be.
  parts(std::span<Byte> whole, int count, std::size_t element_size = 1) noexcept
      : whole_(whole), element_size_(element_size) {
    const std::size_t elements = whole.size() / element_size;
    least_ = elements / static_cast<std::size_t>(count) * element_size;
    longer_ones_ = elements % static_cast<std::size_t>(count);
  }

  explicit parts(const std::vector<std::span<Byte>>& list) noexcept : list_(&list) {}

  static parts of(const collective_buffer<Byte>& buffer, int count) noexcept {
    return buffer.is_list ? parts(buffer.list) : parts(buffer.whole, count);
  }

  std::span<Byte> operator[](int rank) const noexcept {
    const auto index = static_cast<std::size_t>(rank);
    if (list_ != nullptr) return (*list_)[index];
    return whole_.subspan(index * least_ + std::min(index, longer_ones_) * element_size_,
                          least_ + (index < longer_ones_ ? element_size_ : 0));
  }

  [[nodiscard]] bool is_list() const noexcept { return list_ != nullptr; }

  /// Empty for a list.
  [[nodiscard]] std::span<Byte> whole() const noexcept { return whole_; }

  [[nodiscard]] std::size_t total_size() const noexcept {
    if (!is_list()) return whole_.size();
    std::size_t total = 0;
    for (const std::span<Byte> part : *list_) total += part.size();
    return total;
  }

 private:
  std::span<Byte> whole_;
  const std::vector<std::span<Byte>>* list_ = nullptr;
  std::size_t element_size_ = 1;
  std::size_t least_ = 0;
  std::size_t longer_ones_ = 0;
};

using input_parts = parts<const std::byte>;
using output_parts = parts<std::byte>;

inline bool overlap(bytes_view left, bytes_view right) noexcept {
  return !left.empty() && !right.empty() && std::less{}(left.data(), right.data() + right.size()) &&
         std::less{}(right.data(), left.data() + left.size());
}

}  // namespace parley::detail
