#include "mpi/datatypes/region.hpp"

namespace parley::mpi {
// A datatype that is built from addresses may join memory of both kinds, which Parley then refuses.
bool region::reaches_device() const noexcept {
  if (is_device_address(run().data())) return true;
  if (is_one_run()) return false;
  const auto is_device_at = [this](std::int64_t offset) {
    return is_device_address(reinterpret_cast<const void*>(origin + offset));
  };
  bool found = is_device_at(shape->compiled->bounds_of(size()).upper - 1);
  if (origin != 0) return found;
  shape->compiled->for_each_run(0, size(),
                                [&](std::int64_t offset, std::size_t, std::size_t, std::int64_t) {
                                  found = found || is_device_at(offset);
                                });
  return found;
}

detail::buffer_view view_of(bytes_view bytes) noexcept {
  return {const_cast<std::byte*>(bytes.data()), bytes.size(), nullptr,
          is_on_device(bytes.data()) ? detail::memory_kind::device : detail::memory_kind::host};
}

void copy_any(const detail::buffer_view& to, const detail::const_buffer_view& from) {
  if (!to.is_on_device() && !from.is_on_device()) return detail::copy_between(to, from);
  experimental::copy_with_device(to, from).finish();
}

}  // namespace parley::mpi
