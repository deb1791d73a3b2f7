#pragma once

#include <array>
#include <concepts>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "parley/future.hpp"
#include "parley/shared_future.hpp"

// Futures and shared futures, alike, as the inputs of something that waits for several.
namespace parley::detail {

template <class T>
concept unique_future = std::derived_from<T, future<typename T::value_type>>;

template <class T>
concept any_future = unique_future<T> || std::same_as<T, shared_future<typename T::value_type>>;

template <class Future>
struct dependency {
  explicit dependency(Future&& given) noexcept : source(std::move(given)) {}
  future_base& base() noexcept { return future_access::base(source); }

  Future source;
};

template <class T>
struct dependency<shared_future<T>> {
  explicit dependency(shared_future<T>&& given)
      : source(std::move(given)), signal(source.signal()) {}
  future_base& base() noexcept { return future_access::base(signal); }

  shared_future<T> source;
  future<void> signal;
};

template <class... Futures>
auto bases_of(std::tuple<dependency<Futures>...>& all) {
  return std::apply(
      [](auto&... each) {
        return std::array<const future_base*, sizeof...(Futures)>{&each.base()...};
      },
      all);
}

template <class Future>
std::vector<const future_base*> bases_of(std::vector<dependency<Future>>& all) {
  std::vector<const future_base*> bases;
  bases.reserve(all.size());
  for (auto& each : all) bases.push_back(&each.base());
  return bases;
}

/// The result of a ready future as a tuple: empty for `void`, and a reference if it is shared.
template <class Future>
auto result_as_tuple(Future& ready) {
  if constexpr (std::is_void_v<typename Future::value_type>) {
    ready.get();
    return std::tuple<>{};
  } else {
    return std::tuple<decltype(ready.get())>(ready.get());
  }
}

/// The same for all, in one tuple. Throws the first failure.
template <class... Futures>
auto results_of(std::tuple<dependency<Futures>...>& all) {
  return std::apply(
      [](auto&... each) {
        // Braces evaluate in order.
        std::tuple<decltype(result_as_tuple(each.source))...> parts{
            result_as_tuple(each.source)...};
        return std::apply([](auto&... part) { return std::tuple_cat(std::move(part)...); }, parts);
      },
      all);
}

}  // namespace parley::detail
