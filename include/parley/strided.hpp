#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include "parley/buffer.hpp"
#include "parley/layout.hpp"

namespace parley {

namespace detail {

/// `count` times, `stride` units apart: `item`, or if that is null `length` units in a row.
std::shared_ptr<const layout> repeat_layout(const layout* item, std::size_t length,
                                            std::size_t count, std::ptrdiff_t stride,
                                            std::size_t unit);

}  // namespace detail

/// Elements that lie at regular distances, such as a column of a matrix. It borrows them, as a
/// `std::span` does. They travel in their order, as if they lay in a row, with no copy in between.
template <detail::plain_value T>
class strided_view {
 public:
  /// How many elements it has.
  [[nodiscard]] std::size_t size() const noexcept { return shape_->size() / sizeof(T); }

  /// The same pattern from another first element on. This costs less than `strided`.
  [[nodiscard]] strided_view at(T* first) const { return {first, shape_}; }

  /// This view `count` times, each `stride` elements after the last.
  [[nodiscard]] strided_view repeated(std::size_t count, std::ptrdiff_t stride) const {
    return {first_, detail::repeat_layout(shape_.get(), 0, count, stride, sizeof(T))};
  }

  /// For bindings. It borrows from this view.
  [[nodiscard]] auto bytes() const noexcept {
    using byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
    return detail::basic_buffer_view<byte>(reinterpret_cast<byte*>(first_), shape_->size(),
                                           shape_.get());
  }

 private:
  template <detail::plain_value U>
  friend strided_view<U> strided(U* first, std::size_t count, std::ptrdiff_t stride,
                                 std::size_t length);

  strided_view(T* first, std::shared_ptr<const detail::layout> shape) noexcept
      : first_(first), shape_(std::move(shape)) {}

  T* first_;
  std::shared_ptr<const detail::layout> shape_;
};

/// `count` blocks of `length` elements. The first starts at `first`, and each other `stride`
/// elements after the one before. Throws `errc::invalid_argument` if that leaves 64 bits.
template <detail::plain_value T>
strided_view<T> strided(T* first, std::size_t count, std::ptrdiff_t stride, std::size_t length) {
  return {first, detail::repeat_layout(nullptr, length, count, stride, sizeof(T))};
}

/// The same with blocks of one element.
template <detail::plain_value T>
strided_view<T> strided(T* first, std::size_t count, std::ptrdiff_t stride) {
  return strided(first, count, stride, 1);
}

namespace detail {

template <class T>
inline constexpr bool is_strided_view = false;
template <class T>
inline constexpr bool is_strided_view<strided_view<T>> = true;

template <class T>
concept strided_buffer = is_strided_view<std::remove_cvref_t<T>>;

}  // namespace detail
}  // namespace parley
