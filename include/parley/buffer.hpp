#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

#include "parley/message.hpp"

namespace parley {

namespace detail {

template <class T>
concept contiguous = std::ranges::contiguous_range<T> && std::ranges::sized_range<T>;

/// Means the same in another process. Pointers and views do not.
template <class T>
concept plain_value =
    std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_member_pointer_v<T> &&
    !std::ranges::enable_view<T> && !std::ranges::enable_borrowed_range<T>;

template <class T>
concept plain_range = contiguous<T> && plain_value<std::ranges::range_value_t<T>>;

template <class T>
concept single_value = !std::ranges::range<T> && plain_value<std::remove_cvref_t<T>> &&
                       !std::same_as<std::remove_cvref_t<T>, parley::tag>;

template <class T>
concept buffer_list =
    std::ranges::forward_range<T> && !plain_range<T> && plain_range<std::ranges::range_value_t<T>>;

template <class T>
auto bytes_of(T& buffer) noexcept {
  if constexpr (plain_range<T&>) {
    const std::span elements{std::ranges::data(buffer), std::ranges::size(buffer)};
    if constexpr (std::is_const_v<typename decltype(elements)::element_type>) {
      return std::as_bytes(elements);
    } else {
      return std::as_writable_bytes(elements);
    }
  } else {
    std::span<T> one{std::addressof(buffer), 1};
    return bytes_of(one);
  }
}

template <class T>
concept writable = requires(T& buffer) {
  { bytes_of(buffer) } -> std::same_as<std::span<std::byte>>;
};

/// Whether an argument of the deduced type `T` leaves its memory with the caller.
template <class T>
constexpr bool borrows() {
  if constexpr (buffer_list<T>) {
    if (std::ranges::borrowed_range<std::ranges::range_value_t<T>>) return true;
  }
  return std::is_lvalue_reference_v<T> || std::ranges::borrowed_range<T>;
}

template <class T>
inline constexpr bool is_borrowed = borrows<T>();

}  // namespace detail

/// What can be sent: a trivially copyable value, a contiguous range of them, or a list of such
/// ranges, which travels as one message.
template <class T>
concept send_buffer = detail::single_value<T> || detail::plain_range<T> || detail::buffer_list<T>;

/// What can be received into: a `send_buffer` that is not constant. A list is filled in order.
template <class T>
concept receive_buffer =
    ((detail::single_value<T> || detail::plain_range<T>)&&detail::writable<T>) ||
    (detail::buffer_list<T> && detail::writable<std::ranges::range_reference_t<T>>);

/// What `group::receive<Data>` can make: a container with `resize`, or a trivially copyable value.
template <class T>
concept receivable = std::default_initializable<T> &&
    (detail::plain_value<T> || (detail::plain_range<T> && requires(T data) { data.resize(0); }));

}  // namespace parley
