#pragma once

#include <mpi.h>

#include <memory>
#include <optional>
#include <vector>

#include "parley/layout.hpp"

namespace parley::mpi {

struct element_type;

/// Where the bytes of a datatype lie: a tree, as large as the description that made it. It never
/// changes. A *run* is a stretch of bytes that follow each other in memory and in a message.
struct layout : std::enable_shared_from_this<layout> {
  /// `repeats` times, `stride` bytes apart: `length` of `inner` in a row.
  struct block {
    std::shared_ptr<const layout> inner;
    MPI_Aint offset = 0;
    MPI_Count length = 1;
    MPI_Count repeats = 1;
    MPI_Aint stride = 0;
  };

  [[nodiscard]] MPI_Aint extent() const noexcept { return upper - lower; }

  /// Whether `count` of them are one run, from `true_lower` on.
  [[nodiscard]] bool is_one_run(MPI_Count count) const noexcept {
    return is_dense && (count <= 1 || extent() == size || size == 0);
  }

  std::vector<block> blocks;  ///< Those with data. A basic type has none.
  MPI_Count size = 0;
  MPI_Count elements = 0;
  MPI_Aint lower = 0;
  MPI_Aint upper = 0;
  MPI_Aint true_lower = 0;
  MPI_Aint true_upper = 0;
  MPI_Aint alignment = 1;
  bool has_set_bounds = false;
  bool is_dense = true;                   ///< One of it is one run.
  const element_type* element = nullptr;  ///< The predefined type of all its data, if there is one.

  // In a file, elements may have other sizes. Whatever counts in extents then changes with them.
  enum class given_bounds : std::uint8_t { none, in_bytes, in_units };
  std::shared_ptr<const layout> unit;  ///< Whose extents the blocks' places count; null for bytes.
  given_bounds own_bounds = given_bounds::none;

  /// The loops that move its data. `commit` sets them, unless any number of it are one run.
  mutable std::shared_ptr<const detail::layout> compiled;
};

using shared_layout = std::shared_ptr<const layout>;

[[noreturn, gnu::cold]] void refuse_overflow();

inline MPI_Count sum_of(MPI_Count left, MPI_Count right) {
  if (__builtin_add_overflow(left, right, &left)) refuse_overflow();
  return left;
}

inline MPI_Count product_of(MPI_Count left, MPI_Count right) {
  if (__builtin_mul_overflow(left, right, &left)) refuse_overflow();
  return left;
}

/// With `pads`, the extent is rounded up to the alignment, as for a C structure.
layout compose(std::vector<layout::block> blocks, bool pads = false);

layout basic_layout(MPI_Aint size, MPI_Aint alignment);

layout resized(layout original, MPI_Aint lower, MPI_Aint extent);

void commit(const layout& shape);

inline shared_layout share(layout made) { return std::make_shared<layout>(std::move(made)); }

/// How many basic elements the first `bytes` of a row of `shape` hold; nothing if one is cut.
std::optional<MPI_Count> elements_in(const layout& shape, MPI_Count bytes);

/// The reverse.
MPI_Count bytes_in(const layout& shape, MPI_Count elements);

}  // namespace parley::mpi
