#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace parley {

namespace detail {

enum class builtin : std::uint8_t { sum, product, min, max, bit_and, bit_or, bit_xor };

template <builtin Which, bool OnTruth = false>
struct builtin_operation {
  template <class T>
  static constexpr bool accepts() {
    if (OnTruth || std::is_same_v<T, bool>) return OnTruth && std::is_same_v<T, bool>;
    if (std::is_integral_v<T>) return sizeof(T) <= sizeof(std::int64_t);
    if (Which >= builtin::bit_and) return std::is_same_v<T, std::byte>;
    return std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, long double>;
  }

  /// For one pair, where no kernel runs.
  template <class T>
  static constexpr T apply(T left, T right) noexcept {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T> && Which <= builtin::product) {
      return static_cast<T>(apply<std::uint64_t>(left, right));  // so that it wraps around
    } else if constexpr (Which == builtin::sum) {
      return static_cast<T>(left + right);
    } else if constexpr (Which == builtin::product) {
      return static_cast<T>(left * right);
    } else if constexpr (Which == builtin::min || Which == builtin::max) {
      return (right < left) == (Which == builtin::min) ? right : left;
    } else {
      return static_cast<T>(Which == builtin::bit_and  ? left & right
                            : Which == builtin::bit_or ? left | right
                                                       : left ^ right);
    }
  }
};

}  // namespace detail

/// The built-in operations of reductions. They are vectorised, and run in the background.
namespace op {

/// For integers, which wrap around, and floating-point numbers.
inline constexpr detail::builtin_operation<detail::builtin::sum> sum;
/// Likewise.
inline constexpr detail::builtin_operation<detail::builtin::product> product;

/// For integers and floating-point numbers. A NaN may or may not be passed over.
inline constexpr detail::builtin_operation<detail::builtin::min> min;
/// Likewise.
inline constexpr detail::builtin_operation<detail::builtin::max> max;

/// For integers and `std::byte`.
inline constexpr detail::builtin_operation<detail::builtin::bit_and> bit_and;
/// Likewise.
inline constexpr detail::builtin_operation<detail::builtin::bit_or> bit_or;
/// Likewise.
inline constexpr detail::builtin_operation<detail::builtin::bit_xor> bit_xor;

/// For `bool`.
inline constexpr detail::builtin_operation<detail::builtin::bit_and, true> logical_and;
/// Likewise.
inline constexpr detail::builtin_operation<detail::builtin::bit_or, true> logical_or;

}  // namespace op

/// What can reduce elements of type `T`: one of `parley::op` that suits `T`, or a function
/// `T(const T& left, const T& right)`.
///
/// A function must be associative. It need not be commutative: `left` always stands for lower ranks
/// than `right`. It is user code, so it runs where a continuation would, and the reduction advances
/// past it only while a thread is in `get`, `wait_for` or `runtime::progress`, or drops the future.
/// What it throws, `get` rethrows; ranks that needed its result get `errc::collective_mismatch`.
template <class Operation, class T>
concept reduction_of =
    Operation::template accepts<T>() || std::is_invocable_r_v<T, Operation&, const T&, const T&>;

namespace detail {

/// Makes `left` the result of either kind of operation.
template <class T, class Operation>
void fold_into(T& left, T&& right, Operation& operation) {
  if constexpr (requires { requires Operation::template accepts<T>(); }) {
    left = Operation::apply(left, right);
  } else {
    left = operation(std::move(left), std::forward<T>(right));
  }
}

}  // namespace detail

}  // namespace parley
