#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "parley/component/bytes.hpp"
#include "parley/detail/collective_call.hpp"

namespace parley::detail {

/// A view of a buffer that has a part for each rank.
template <class Byte>
class parts {
 public:
  parts() = default;

  /// Cuts `whole` between its elements, as evenly as can be.
  parts(std::span<Byte> whole, int count, std::size_t element_size = 1) noexcept
      : whole_(whole), element_size_(element_size) {
    const std::size_t elements = whole.size() / element_size;
    least_ = stride_ = elements / static_cast<std::size_t>(count) * element_size;
    longer_ones_ = static_cast<std::uint32_t>(elements % static_cast<std::size_t>(count));
  }

  /// It refers to the elements of `list`.
  explicit parts(std::span<const std::span<Byte>> list) noexcept
      : list_(list.data()), list_size_(static_cast<int>(list.size())) {}

  [[gnu::always_inline]] static parts equal(std::span<Byte> whole, std::size_t each) noexcept {
    parts made = repeated(whole);
    made.least_ = made.stride_ = each;
    return made;
  }

  /// Every rank's part is all of `whole`.
  [[gnu::always_inline]] static parts repeated(std::span<Byte> whole) noexcept {
    parts made;
    made.whole_ = whole;
    made.least_ = whole.size();
    return made;
  }

  [[gnu::always_inline]] static parts repeated(const basic_buffer_view<Byte>& whole) noexcept {
    parts made = repeated(whole.run());
    made.shape_ = whole.shape;
    return made;
  }

  [[gnu::always_inline]] static parts of(const collective_buffer<Byte>& buffer,
                                         int count) noexcept {
    if (buffer.is_list) {
      parts made(buffer.list);
      made.shapes_ = buffer.shapes;
      return made;
    }
    parts made = equal(buffer.whole, buffer.whole.size() / static_cast<unsigned>(count));
    if (buffer.shape != nullptr && made.least_ != 0) [[unlikely]] {
      made.shape_ = buffer.shape;
      made.stride_ =
          made.least_ / buffer.shape->size() * static_cast<std::size_t>(buffer.shape->extent());
    }
    return made;
  }

  /// Of a strided part, only the size means anything.
  [[gnu::always_inline]] std::span<Byte> operator[](int rank) const noexcept {
    const auto index = static_cast<std::uint32_t>(rank);
    if (is_list()) return list_[index];
    // An origin may be null, and a stride below zero.
    const std::size_t offset = index * stride_ + std::min(index, longer_ones_) * element_size_;
    return {reinterpret_cast<Byte*>(reinterpret_cast<std::uintptr_t>(whole_.data()) + offset),
            least_ + (index < longer_ones_ ? element_size_ : 0)};
  }

  [[nodiscard, gnu::always_inline]] basic_buffer_view<Byte> view(int rank) const noexcept {
    const std::span<Byte> part = (*this)[rank];
    return {part.data(), part.size(), shapes_ != nullptr ? shapes_[rank] : shape_};
  }

  [[nodiscard]] bool is_strided() const noexcept { return shape_ != nullptr || shapes_ != nullptr; }
  [[nodiscard]] bool is_list() const noexcept { return list_size_ >= 0; }

  /// Empty for a list.
  [[nodiscard]] std::span<Byte> whole() const noexcept { return whole_; }

  [[nodiscard]] basic_buffer_view<Byte> whole_view() const noexcept {
    return {whole_.data(), whole_.size(), shape_};
  }

  [[nodiscard]] std::size_t total_size() const noexcept {
    std::size_t total = whole_.size();
    for (int rank = 0; rank < list_size_; ++rank) total += list_[rank].size();
    return total;
  }

 private:
  std::span<Byte> whole_;
  const std::span<Byte>* list_ = nullptr;
  const layout* shape_ = nullptr;
  const layout* const* shapes_ = nullptr;
  std::size_t element_size_ = 1;
  std::size_t least_ = 0;
  std::size_t stride_ = 0;
  std::uint32_t longer_ones_ = 0;
  int list_size_ = -1;
};

using input_parts = parts<const std::byte>;
using output_parts = parts<std::byte>;

template <class Byte>
basic_buffer_view<Byte> view_of(const collective_buffer<Byte>& flat) noexcept {
  return {flat.whole.data(), flat.whole.size(), flat.shape};
}

inline bool is_same(const const_buffer_view& left, const const_buffer_view& right) noexcept {
  return left.origin == right.origin && left.shape == right.shape;
}

inline bool overlap(bytes_view left, bytes_view right) noexcept {
  // In numbers, since a strided buffer's origin may be null.
  const auto first = std::bit_cast<std::uintptr_t>(left.data());
  const auto second = std::bit_cast<std::uintptr_t>(right.data());
  return !left.empty() && !right.empty() && first < second + right.size() &&
         second < first + left.size();
}

inline bool overlap(const const_buffer_view& left, const const_buffer_view& right) noexcept {
  if (left.is_one_run() && right.is_one_run()) return overlap(left.run(), right.run());
  return left.size != 0 && is_same(left, right);
}

/// Whether an alltoall would overwrite its input.
inline bool is_in_place(const input_parts& in, const output_parts& out, int ranks) noexcept {
  if (!in.is_list() && !out.is_list() && !in.is_strided() && !out.is_strided()) {
    return overlap(in.whole(), out.whole());
  }
  for (int peer = 0; peer < ranks; ++peer) {
    if (overlap(in.view(peer), out.view(peer))) return true;
  }
  return false;
}

}  // namespace parley::detail
