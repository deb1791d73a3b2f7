#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <type_traits>

#include "parley/strided.hpp"

namespace parley {

/// Elements in a GPU's memory. It borrows them, as a `std::span` does, but is no range, since the
/// CPU must not touch them. Messages, collectives and windows take it in place of a host buffer.
///
/// An operation fails with `errc::device_failed` if the driver does not know the memory. The work
/// that writes or reads the elements must have ended when the operation starts; see
/// `parley/stream.hpp`.
template <detail::plain_value T>
class device_view {
 public:
  using element_type = T;  ///< It is constant in a view that can only be sent.

  /// Has no elements.
  device_view() = default;

  /// `count` elements in a row.
  device_view(T* first, std::size_t count) noexcept
      : bytes_(reinterpret_cast<byte*>(first), std::min(count, most) * sizeof(T), nullptr, device) {
  }

  /// Those of a strided view, which may go at once.
  explicit device_view(const strided_view<T>& elements)
      : bytes_(elements.bytes()), shape_(bytes_.keep_shape()) {
    bytes_.memory = device;
  }

  /// How many elements it has.
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size / sizeof(T); }

  /// For bindings. It borrows from this view.
  [[nodiscard]] auto bytes() const noexcept { return bytes_; }

 private:
  using byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  static constexpr std::size_t most = SIZE_MAX / sizeof(T);  // more would wrap, and might then fit
  static constexpr auto device = detail::memory_kind::device;

  detail::basic_buffer_view<byte> bytes_{nullptr, 0, nullptr, device};
  std::shared_ptr<const detail::layout> shape_;
};

/// States that `count` elements from `first` on lie in a GPU's memory.
template <detail::plain_value T>
device_view<T> on_device(T* first, std::size_t count) noexcept {
  return {first, count};
}

/// The same for elements that do not lie in a row.
template <detail::plain_value T>
device_view<T> on_device(const strided_view<T>& elements) {
  return device_view<T>(elements);
}

namespace detail {

template <class T>
inline constexpr bool is_device_view = false;
template <class T>
inline constexpr bool is_device_view<device_view<T>> = true;

template <class T>
concept device_buffer = is_device_view<std::remove_cvref_t<T>>;

template <class T>
concept device_list = std::ranges::forward_range<T> && device_buffer<std::ranges::range_value_t<T>>;

/// One whose `bytes()` describes it.
template <class T>
concept view_buffer = strided_buffer<T> || device_buffer<T>;

}  // namespace detail
}  // namespace parley
