#include "memory/cuda/module/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace parley::detail::cuda_module {
namespace {

constexpr unsigned threads_per_block = 256;
constexpr std::size_t most_blocks = 8192;
constexpr std::size_t most_uploaded_layouts = 32;

std::string fold_kernel_for(number_kind kind, std::size_t size) {
  constexpr std::array letters{'u', 's', 'f'};
  return fmt::format("fold_{}{}", letters.at(static_cast<std::size_t>(kind)), size * 8);
}

/// The root, the loops, and then the pieces.
std::vector<layout_node> nodes_of(const layout& shape) {
  const auto first_piece = static_cast<std::uint32_t>(1 + shape.loops().size());
  std::vector<layout_node> nodes;
  nodes.reserve(first_piece + shape.pieces().size());
  const auto add_loop = [&](const layout::loop& each) {
    const std::uint32_t first = each.kind == layout::loop::body::loops ? 1 : first_piece;
    nodes.push_back({each.offset, each.stride, each.size, each.end, first + each.first,
                     each.kind == layout::loop::body::run ? 0 : each.parts});
  };
  add_loop(shape.items());
  std::ranges::for_each(shape.loops(), add_loop);
  // No position in a piece reaches its end, so it has one body.
  for (const auto [offset, end] : shape.pieces()) nodes.push_back({offset, 0, end, end, 0, 0});
  return nodes;
}

}  // namespace

kernel_set::kernel_set() {
  driver().load_module(&module_, kernels_in_ptx().c_str());
  const auto find = [this](const std::string& name) {
    driver().find_kernel(&kernels_[name], module_, name.c_str());
  };
  find("copy");
  for (std::size_t size = 1; size <= sizeof(std::uint64_t); size *= 2) {
    find(fold_kernel_for(number_kind::unsigned_integer, size));
    find(fold_kernel_for(number_kind::signed_integer, size));
    if (size >= sizeof(float)) find(fold_kernel_for(number_kind::floating, size));
  }
}

void kernel_set::unload() noexcept {
  for (const uploaded_layout& each : uploaded_)
    driver().free_in_order.unchecked(each.table, each.stream);
  driver().unload_module.unchecked(module_);
}

copy_side kernel_set::describe(handle stream, const const_buffer_view& view, std::size_t position,
                               std::uint64_t& bits) {
  copy_side side{.origin = std::bit_cast<std::uintptr_t>(view.origin), .position = position};
  bits |= side.origin | position;
  if (view.is_one_run()) return side;

  auto known = std::ranges::find_if(uploaded_, [&](const uploaded_layout& each) {
    return each.shape.get() == view.shape && each.stream == stream;
  });
  if (known == uploaded_.end()) {
    const std::vector<layout_node> nodes = nodes_of(*view.shape);
    std::uint64_t own_bits = 0;
    for (const layout_node& each : nodes) {
      own_bits |= static_cast<std::uint64_t>(each.offset | each.stride) | each.size | each.end;
    }
    if (nodes.size() <= side.nodes.size()) {
      bits |= own_bits;
      side.count = nodes.size();
      std::ranges::copy(nodes, side.nodes.begin());
      return side;
    }
    if (uploaded_.size() == most_uploaded_layouts) {
      driver().free_in_order(uploaded_.back().table, uploaded_.back().stream);
      uploaded_.pop_back();
    }
    std::byte* table = nullptr;
    const std::size_t bytes = nodes.size() * sizeof(layout_node);
    driver().allocate_in_order(&table, bytes, stream);
    driver().copy(table, nodes.data(), bytes, stream);  // it has read unpinned memory on return
    known = uploaded_.insert(known, {view.keep_shape(), stream, table, nodes.size(), own_bits});
  }
  uploaded_.splice(uploaded_.begin(), uploaded_, known);
  bits |= known->bits;
  side.count = known->count;
  side.table = reinterpret_cast<const layout_node*>(known->table);
  return side;
}

void kernel_set::copy(handle stream, const buffer_view& to, std::size_t to_position,
                      const const_buffer_view& from, std::size_t from_position, std::size_t bytes) {
  constexpr std::uint64_t widest_unit = 16;
  std::uint64_t bits = bytes | widest_unit;
  copy_arguments arguments{describe(stream, to, to_position, bits),
                           describe(stream, from, from_position, bits), bytes, 0};
  arguments.unit = std::uint64_t{1} << static_cast<unsigned>(std::countr_zero(bits));
  launch("copy", stream, bytes / arguments.unit, &arguments);
}

void kernel_set::fold(handle stream, arithmetic how, const std::byte* left, const std::byte* right,
                      std::byte* out, std::size_t bytes) {
  fold_arguments arguments{left, right, out, bytes, static_cast<std::uint64_t>(how.operation)};
  launch(fold_kernel_for(how.kind(), how.size()), stream, bytes / how.size(), &arguments);
}

void kernel_set::launch(const std::string& kernel, handle stream, std::size_t units,
                        void* arguments) {
  const auto blocks = static_cast<unsigned>(std::min(units / threads_per_block + 1, most_blocks));
  driver().launch(kernels_.at(kernel), blocks, 1, 1, threads_per_block, 1, 1, 0, stream, &arguments,
                  nullptr);
}

}  // namespace parley::detail::cuda_module
