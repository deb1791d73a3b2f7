#pragma once

#include <span>

#include "mpi/datatype.hpp"

namespace parley::mpi {

using bytes_view = std::span<const std::byte>;
using writable_bytes = std::span<std::byte>;

/// A buffer, a count and a datatype that have been checked. It borrows the layout.
struct region {
  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(count * shape->size);
  }
  [[nodiscard]] bool is_one_run() const noexcept { return count == 0 || shape->is_one_run(count); }

  /// If it is one run.
  [[nodiscard]] writable_bytes run() const noexcept {
    return {reinterpret_cast<std::byte*>(origin + shape->true_lower), size()};
  }

  [[nodiscard]] detail::buffer_view view() const noexcept {
    if (is_one_run()) return detail::buffer_view(run());
    return {reinterpret_cast<std::byte*>(origin), size(), shape->compiled.get()};
  }

  void pack(std::byte* to) const noexcept { view().pack(0, {to, size()}); }

  /// Fills its start. `packed` is no larger than it.
  void unpack(bytes_view packed) const noexcept { view().unpack(0, packed); }

  MPI_Aint origin;  ///< An address; displacements from `MPI_BOTTOM` are too.
  MPI_Count count;
  const layout* shape;
};

/// What a call names its three arguments.
struct region_names {
  const char* buffer;
  const char* count;
  const char* type;
};

inline constexpr region_names plain_names{"buf", "count", "datatype"};
inline constexpr region_names send_names{"sendbuf", "sendcount", "sendtype"};
inline constexpr region_names receive_names{"recvbuf", "recvcount", "recvtype"};

[[gnu::always_inline]] inline region region_of(const void* buffer, MPI_Count count,
                                               MPI_Datatype type,
                                               const region_names& names = plain_names) {
  if (type == MPI_DATATYPE_NULL && count == 0) type = MPI_BYTE;
  const region made{reinterpret_cast<MPI_Aint>(buffer), not_negative(count, names.count),
                    &committed_layout(type, names.type)};
  if (bits_of(buffer) <= bits_of(MPI_IN_PLACE) && made.size() != 0 &&
      (buffer == MPI_IN_PLACE || made.shape->true_lower == 0)) [[unlikely]] {
    refuse(MPI_ERR_BUFFER, "{} is {}", names.buffer, buffer == nullptr ? "NULL" : "MPI_IN_PLACE");
  }
  return made;
}

}  // namespace parley::mpi
