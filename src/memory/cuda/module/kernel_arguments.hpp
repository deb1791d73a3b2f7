#pragma once

#include <array>
#include <cstdint>

// The one argument of each kernel. The PTX in kernels.cpp reads them by their offsets.
namespace parley::detail::cuda_module {

/// A loop or a piece of a layout. The byte at a position of its body number `n` lies `offset` plus
/// `n` times `stride` from its parent's place. Bodies with no parts are runs.
struct layout_node {
  std::int64_t offset;
  std::int64_t stride;
  std::uint64_t size;  ///< Of one body.
  std::uint64_t end;   ///< The position at which it ends within its parent's body.
  std::uint32_t first;
  std::uint32_t parts;
};

/// One side of a copy. The first node is the root.
struct copy_side {
  std::uintptr_t origin = 0;
  std::uint64_t position = 0;
  std::uint64_t count = 0;             ///< Of nodes; zero for one run.
  const layout_node* table = nullptr;  ///< On the device; null if `nodes` holds them all.
  std::array<layout_node, 12> nodes = {};
};

struct copy_arguments {
  copy_side to;
  copy_side from;
  std::uint64_t bytes;
  std::uint64_t unit;  ///< 1, 2, 4, 8 or 16 bytes, which divide every address and run.
};

struct fold_arguments {
  const void* left;
  const void* right;
  void* out;
  std::uint64_t bytes;
  std::uint64_t operation;  ///< A `builtin`.
};

}  // namespace parley::detail::cuda_module
