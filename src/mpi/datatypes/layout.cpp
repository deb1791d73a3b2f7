#include "mpi/datatypes/layout.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "mpi/environment/errors.hpp"

namespace parley::mpi {
namespace {

/// The smallest stretch that holds all that were added.
struct hull {
  void add(const layout::block& each, MPI_Aint lower, MPI_Aint upper) {
    const MPI_Aint row = product_of(each.length - 1, each.inner->extent());
    const MPI_Aint column = product_of(each.repeats - 1, each.stride);
    const MPI_Aint back = sum_of(std::min<MPI_Aint>(row, 0), std::min<MPI_Aint>(column, 0));
    const MPI_Aint forth = sum_of(std::max<MPI_Aint>(row, 0), std::max<MPI_Aint>(column, 0));
    lower = sum_of(sum_of(lower, each.offset), back);
    upper = sum_of(sum_of(upper, each.offset), forth);
    low = is_empty ? lower : std::min(low, lower);
    high = is_empty ? upper : std::max(high, upper);
    is_empty = false;
  }

  MPI_Aint low = 0;
  MPI_Aint high = 0;
  bool is_empty = true;
};

/// Converts an amount of `From` in a row of `shape` to one of `To`. Nothing if an element is cut.
template <MPI_Count layout::*From, MPI_Count layout::*To>
std::optional<MPI_Count> convert(const layout& shape, MPI_Count amount) {
  if (shape.*From == 0) return 0;
  MPI_Count whole = amount / shape.*From * shape.*To;
  amount %= shape.*From;
  for (const layout::block& each : shape.blocks) {
    if (amount == 0) break;
    const MPI_Count taken = std::min(amount, each.length * each.repeats * (*each.inner).*From);
    const std::optional<MPI_Count> part = convert<From, To>(*each.inner, taken);
    if (!part) return std::nullopt;
    whole += *part;
    amount -= taken;
  }
  return amount == 0 ? std::optional(whole) : std::nullopt;
}

/// Compiles each layout of a tree once.
class layout_compiler {
 public:
  const std::shared_ptr<const detail::layout>& compile(const layout& shape) {
    auto& made = known_[&shape];
    if (made) return made;
    detail::layout::builder parts;
    if (shape.is_dense) {
      parts.add_run(shape.true_lower, static_cast<std::size_t>(shape.size));
    } else {
      for (const layout::block& each : shape.blocks) add_block(parts, each, 0);
    }
    return made = parts.build(shape.extent());
  }

 private:
  void add_block(detail::layout::builder& parts, const layout::block& each, MPI_Aint origin) {
    const layout& inner = *each.inner;
    const MPI_Aint offset = sum_of(origin, each.offset);
    const auto length = static_cast<std::size_t>(each.length);
    const auto repeats = static_cast<std::size_t>(each.repeats);
    if (inner.is_one_run(each.length)) {
      return parts.add_runs(offset + inner.true_lower,
                            static_cast<std::size_t>(each.length * inner.size), repeats,
                            each.stride);
    }
    // Each level of a nest would otherwise hold a copy of all below it.
    if (length == 1 && repeats == 1 && merged_.insert(&inner).second) {
      for (const layout::block& nested : inner.blocks) add_block(parts, nested, offset);
      return;
    }
    const detail::layout& item = *compile(inner);
    if (repeats == 1) return parts.add_items(offset, item, length, inner.extent());
    detail::layout::builder row;
    row.add_items(0, item, length, inner.extent());
    parts.add_items(offset, *rows_.emplace_back(row.build(0)), repeats, each.stride);
  }

  std::unordered_map<const layout*, std::shared_ptr<const detail::layout>> known_;
  std::vector<std::shared_ptr<const detail::layout>> rows_;
  std::unordered_set<const layout*> merged_;  // each at most once, since a tree may share them
};

}  // namespace

void commit(const layout& shape) {
  if (!shape.is_one_run(2)) shape.compiled = layout_compiler().compile(shape);
}

void refuse_overflow() {
  refuse(MPI_ERR_COUNT, "the counts and displacements make more bytes than 64 bits can count");
}

layout compose(std::vector<layout::block> blocks, bool pads) {
  layout made;
  hull data;
  hull natural;
  hull marked;
  for (const layout::block& each : blocks) {
    const layout& inner = *each.inner;
    const MPI_Count copies = product_of(each.length, each.repeats);
    if (copies == 0) continue;
    if (inner.has_set_bounds) marked.add(each, inner.lower, inner.upper);
    if (inner.size == 0) continue;

    const bool follows = data.is_empty || data.high == each.offset + inner.true_lower;
    made.is_dense = made.is_dense && follows && inner.is_one_run(each.length) &&
                    (each.repeats == 1 || each.stride == each.length * inner.size);
    made.element = data.is_empty || made.element == inner.element ? inner.element : nullptr;
    data.add(each, inner.true_lower, inner.true_upper);
    natural.add(each, inner.lower, inner.upper);
    made.size = sum_of(made.size, product_of(copies, inner.size));
    made.elements += copies * inner.elements;
    made.alignment = std::max(made.alignment, inner.alignment);
  }
  std::erase_if(blocks, [](const layout::block& each) {
    return each.length == 0 || each.repeats == 0 || each.inner->size == 0;
  });
  made.blocks = std::move(blocks);
  made.true_lower = data.low;
  made.true_upper = data.high;
  made.has_set_bounds = !marked.is_empty;
  made.lower = (made.has_set_bounds ? marked : natural).low;
  made.upper = (made.has_set_bounds ? marked : natural).high;
  if (pads && !made.has_set_bounds) {
    made.upper += (made.alignment - made.extent() % made.alignment) % made.alignment;
  }
  return made;
}

layout basic_layout(MPI_Aint size, MPI_Aint alignment) {
  layout made;
  made.size = made.upper = made.true_upper = size;
  made.elements = 1;
  made.alignment = alignment;
  return made;
}

layout resized(layout original, MPI_Aint lower, MPI_Aint extent) {
  original.lower = lower;
  original.upper = sum_of(lower, extent);
  original.has_set_bounds = true;
  original.own_bounds = layout::given_bounds::in_bytes;
  original.compiled.reset();
  return original;
}

std::optional<MPI_Count> elements_in(const layout& shape, MPI_Count bytes) {
  return convert<&layout::size, &layout::elements>(shape, bytes);
}

MPI_Count bytes_in(const layout& shape, MPI_Count elements) {
  return convert<&layout::elements, &layout::size>(shape, elements).value();
}

}  // namespace parley::mpi
