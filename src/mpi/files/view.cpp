#include "mpi/files/view.hpp"

namespace parley::mpi {

file_view::file_view(MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                     const representation* stored)
    : displacement_(not_negative(displacement, "disp", MPI_ERR_ARG)),
      etype_(hold_on(etype, "etype")),
      filetype_(hold_on(filetype, "filetype")),
      stored_(stored),
      unit_(committed_layout(etype, "etype").size),
      tile_(committed_layout(filetype, "filetype").shared_from_this()) {
  if (stored != nullptr) {
    unit_ = stored->stored_layout(committed_layout(etype))->size;
    tile_ = stored->stored_layout(*tile_);
    commit(*tile_);
  }
  if (unit_ == 0) refuse(MPI_ERR_TYPE, "etype is empty");
  if (tile_->size % unit_ != 0) refuse(MPI_ERR_TYPE, "filetype does not consist of whole etypes");
  if (tile_->size != 0 && (tile_->true_lower < 0 || tile_->extent() <= 0))
    refuse(MPI_ERR_IO, "filetype has a negative displacement, or no extent");
}

void file_view::require_order(bool is_writable) const {
  constexpr MPI_Count most_checked = 64 << 10;
  const std::vector<extent> all =
      extents_of(0, static_cast<std::size_t>(std::min(tile_->size, most_checked)));
  for (std::size_t next = 1; next < all.size(); ++next) {
    if (all[next].offset < all[next - 1].offset)
      refuse(MPI_ERR_IO, "the displacements of filetype decrease");
    if (is_writable && all[next].offset < all[next - 1].end())
      refuse(MPI_ERR_IO, "filetype overlaps itself, and the file is open for writing");
  }
}

MPI_Offset file_view::positions_in(std::size_t bytes) const {
  const auto size = static_cast<MPI_Offset>(bytes);
  if (size % unit_ != 0)
    refuse(MPI_ERR_TYPE, "{} bytes are no whole number of etypes, which have {}", size, unit_);
  return size / unit_;
}

std::vector<extent> file_view::extents_of(MPI_Offset position, std::size_t bytes) const {
  if (bytes == 0) return {};
  if (tile_->size == 0) refuse(MPI_ERR_TYPE, "the view's filetype is empty");
  const auto size = static_cast<MPI_Offset>(bytes);
  const MPI_Offset first = product_of(position, unit_);
  // No offset is greater than this one, so the sums below cannot overflow.
  const MPI_Offset last_tile = (sum_of(first, size) - 1) / tile_->size;
  sum_of(sum_of(displacement_, tile_->true_upper), product_of(last_tile, tile_->extent()));
  if (tile_->is_one_run(2)) return {{displacement_ + tile_->true_lower + first, size}};

  std::vector<extent> all;
  const auto add = [&](MPI_Offset offset, std::size_t run, std::size_t count, MPI_Offset stride) {
    for (std::size_t each = 0; each < count; ++each) {
      const MPI_Offset start = displacement_ + offset + static_cast<MPI_Offset>(each) * stride;
      if (all.empty() || all.back().end() != start) all.push_back({start, 0});
      all.back().size += static_cast<MPI_Offset>(run);
    }
  };
  tile_->compiled->for_each_run(static_cast<std::size_t>(first), bytes, add);
  return all;
}

MPI_Offset file_view::offset_of(MPI_Offset position) const {
  return tile_->size == 0 ? displacement_ : extents_of(position, 1).front().offset;
}

MPI_Offset file_view::end_in(MPI_Offset size) const {
  if (tile_->size == 0 || size <= displacement_) return 0;
  MPI_Offset inside = 0;
  MPI_Offset outside =
      product_of((size - displacement_) / tile_->extent() + 1, tile_->size / unit_);
  while (inside < outside) {
    const MPI_Offset middle = inside + (outside - inside) / 2;
    offset_of(middle) < size ? inside = middle + 1 : outside = middle;
  }
  return outside;
}

}  // namespace parley::mpi
