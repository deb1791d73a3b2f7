#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>

// The members of an aggregate, found with no help from its author.
namespace parley::detail {

template <class Derived>
struct any_base_of {
  template <class Base>
  operator Base() const
      requires(std::is_base_of_v<Base, Derived> && !std::is_same_v<Base, Derived>);
};

/// Zero if there are more than 16. Each `{}` initialises one member, even an array.
template <class T>
constexpr std::size_t member_count() {
  // clang-format off
  // NOLINTNEXTLINE(bugprone-branch-clone): too many members, and none
  if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}}; }) return 0;
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}}; }) return 16;
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}}; }) return 15;
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{},{},{}}; }) return 14;
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{},{}}; }) return 13;
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{},{}}; }) return 12;
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{},{}}; }) return 11;
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{},{}}; }) return 10;
  else if constexpr (requires { T{{},{},{},{},{},{},{},{},{}}; }) return 9;
  else if constexpr (requires { T{{},{},{},{},{},{},{},{}}; }) return 8;
  else if constexpr (requires { T{{},{},{},{},{},{},{}}; }) return 7;
  else if constexpr (requires { T{{},{},{},{},{},{}}; }) return 6;
  else if constexpr (requires { T{{},{},{},{},{}}; }) return 5;
  else if constexpr (requires { T{{},{},{},{}}; }) return 4;
  else if constexpr (requires { T{{},{},{}}; }) return 3;
  else if constexpr (requires { T{{},{}}; }) return 2;
  else if constexpr (requires { T{{}}; }) return 1;
  else return 0;
  // clang-format on
}

/// One that a structured binding can take apart.
template <class T>
concept decomposable = std::is_class_v<T> && std::is_aggregate_v<T> && !requires {
  T{any_base_of<T>{}};
}
&&!requires { std::tuple_size<T>::value; }
&&member_count<T>() != 0;

/// Returns `visit(members...)`, for such an aggregate, a pair or a tuple.
template <class T, class Visit>
decltype(auto) visit_members(T& whole, Visit&& visit) {
  using type = std::remove_const_t<T>;
  if constexpr (!std::is_aggregate_v<type>) {
    return std::apply(visit, whole);
  } else if constexpr (member_count<type>() == 1) {
    auto& [a] = whole;
    return visit(a);
  } else if constexpr (member_count<type>() == 2) {
    auto& [a, b] = whole;
    return visit(a, b);
  } else if constexpr (member_count<type>() == 3) {
    auto& [a, b, c] = whole;
    return visit(a, b, c);
  } else if constexpr (member_count<type>() == 4) {
    auto& [a, b, c, d] = whole;
    return visit(a, b, c, d);
  } else if constexpr (member_count<type>() == 5) {
    auto& [a, b, c, d, e] = whole;
    return visit(a, b, c, d, e);
  } else if constexpr (member_count<type>() == 6) {
    auto& [a, b, c, d, e, f] = whole;
    return visit(a, b, c, d, e, f);
  } else if constexpr (member_count<type>() == 7) {
    auto& [a, b, c, d, e, f, g] = whole;
    return visit(a, b, c, d, e, f, g);
  } else if constexpr (member_count<type>() == 8) {
    auto& [a, b, c, d, e, f, g, h] = whole;
    return visit(a, b, c, d, e, f, g, h);
  } else if constexpr (member_count<type>() == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = whole;
    return visit(a, b, c, d, e, f, g, h, i);
  } else if constexpr (member_count<type>() == 10) {
    auto& [a, b, c, d, e, f, g, h, i, j] = whole;
    return visit(a, b, c, d, e, f, g, h, i, j);
  } else if constexpr (member_count<type>() == 11) {
    auto& [a, b, c, d, e, f, g, h, i, j, k] = whole;
    return visit(a, b, c, d, e, f, g, h, i, j, k);
  } else if constexpr (member_count<type>() == 12) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l] = whole;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l);
  } else if constexpr (member_count<type>() == 13) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m] = whole;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m);
  } else if constexpr (member_count<type>() == 14) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = whole;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
  } else if constexpr (member_count<type>() == 15) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o] = whole;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o);
  } else if constexpr (member_count<type>() == 16) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = whole;
    return visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
  }
}

template <class... Types>
struct type_list {};

struct list_types {
  template <class... Members>
  type_list<Members...> operator()(Members&... /*unused*/) const noexcept {
    return {};
  }
};

template <class T>
using member_types = decltype(visit_members(std::declval<T&>(), list_types{}));

}  // namespace parley::detail
