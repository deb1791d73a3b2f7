#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <string_view>

#include "memory.hpp"
#include "memory/cuda/module/kernel_arguments.hpp"

// What Parley's kernels do, found by their names. Only a real GPU runs their PTX.
namespace stand_in {

using parley::detail::cuda_module::copy_arguments;
using parley::detail::cuda_module::copy_side;
using parley::detail::cuda_module::fold_arguments;
using parley::detail::cuda_module::layout_node;

/// Copies the argument, and returns the work.
using kernel = std::function<void(const address_space&)> (*)(const void* argument);

inline address place_in(const copy_side& side, const layout_node* nodes, std::uint64_t at) {
  address place = side.origin;
  std::uint64_t position = side.position + at;
  for (const layout_node* node = nodes; side.count != 0;) {
    place += static_cast<address>(node->offset) +
             position / node->size * static_cast<address>(node->stride);
    position %= node->size;
    if (node->parts == 0) break;
    const layout_node* const first = nodes + node->first;
    node = std::upper_bound(
        first, first + node->parts, position,
        [](std::uint64_t wanted, const layout_node& each) { return wanted < each.end; });
    if (node != first) position -= node[-1].end;
  }
  return place + position;
}

inline std::function<void(const address_space&)> copy_kernel(const void* argument) {
  return [given = *static_cast<const copy_arguments*>(argument)](const address_space& memory) {
    translator to(memory);
    translator from(memory);
    const auto nodes_of = [&](const copy_side& side) {
      if (side.table == nullptr) return side.nodes.data();
      return reinterpret_cast<const layout_node*>(
          to.element(reinterpret_cast<address>(side.table), 8));
    };
    const layout_node* const to_nodes = nodes_of(given.to);
    const layout_node* const from_nodes = nodes_of(given.from);
    for (std::uint64_t at = 0; at < given.bytes; at += given.unit) {
      std::memcpy(to.element(place_in(given.to, to_nodes, at), given.unit),
                  from.element(place_in(given.from, from_nodes, at), given.unit), given.unit);
    }
  };
}

template <class T>
T combined(std::uint64_t operation, T left, T right) {
  if (operation == 2) return right < left ? right : left;
  if (operation == 3) return left < right ? right : left;
  if constexpr (std::is_floating_point_v<T>) {
    return operation == 0 ? left + right : left * right;
  } else {
    const auto a = static_cast<std::uint64_t>(left);   // NOLINT(bugprone-signed-char-misuse)
    const auto b = static_cast<std::uint64_t>(right);  // NOLINT(bugprone-signed-char-misuse)
    return static_cast<T>(std::array{a + b, a * b, a, a, a & b, a | b, a ^ b}.at(operation));
  }
}

template <class T>
std::function<void(const address_space&)> fold_kernel(const void* argument) {
  return [given = *static_cast<const fold_arguments*>(argument)](const address_space& memory) {
    std::array<translator, 3> sides{translator(memory), translator(memory), translator(memory)};
    const auto element = [&](std::size_t side, const void* start, std::uint64_t at) {
      return reinterpret_cast<T*>(
          sides[side].element(reinterpret_cast<address>(start) + at, sizeof(T)));
    };
    for (std::uint64_t at = 0; at < given.bytes; at += sizeof(T)) {
      *element(2, given.out, at) =
          combined(given.operation, *element(0, given.left, at), *element(1, given.right, at));
    }
  };
}

inline kernel kernel_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, kernel>, 11> all{
      {{"copy", copy_kernel},
       {"fold_u8", fold_kernel<std::uint8_t>},
       {"fold_s8", fold_kernel<std::int8_t>},
       {"fold_u16", fold_kernel<std::uint16_t>},
       {"fold_s16", fold_kernel<std::int16_t>},
       {"fold_u32", fold_kernel<std::uint32_t>},
       {"fold_s32", fold_kernel<std::int32_t>},
       {"fold_u64", fold_kernel<std::uint64_t>},
       {"fold_s64", fold_kernel<std::int64_t>},
       {"fold_f32", fold_kernel<float>},
       {"fold_f64", fold_kernel<double>}}};
  for (const auto& [known, found] : all) {
    if (known == name) return found;
  }
  return nullptr;
}

}  // namespace stand_in
