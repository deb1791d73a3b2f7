#pragma once

#include <span>

#include "mpi/datatypes/datatype.hpp"
#include "mpi/environment/devices.hpp"

namespace parley::mpi {

using bytes_view = std::span<const std::byte>;
using writable_bytes = std::span<std::byte>;

/// With its kind of memory. It is only as writable as `bytes`.
detail::buffer_view view_of(bytes_view bytes) noexcept;

/// Copies all of `from` to the start of `to`, and waits for any device.
void copy_any(const detail::buffer_view& to, const detail::const_buffer_view& from);

/// A buffer, a count and a datatype that have been checked. It borrows the layout.
struct region {
  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(count * shape->size);
  }
  [[nodiscard, gnu::always_inline]] bool is_one_run() const noexcept {
    return count == 0 || shape->is_one_run(count);
  }

  /// If it is one run.
  [[nodiscard]] writable_bytes run() const noexcept {
    return {reinterpret_cast<std::byte*>(origin + shape->true_lower), size()};
  }

  [[nodiscard, gnu::always_inline]] bool is_on_device() const noexcept {
    return may_have_devices() && size() != 0 && reaches_device();
  }
  [[nodiscard]] bool reaches_device() const noexcept;

  /// Whether the CPU can work on its `run`.
  [[nodiscard, gnu::always_inline]] bool is_plain() const noexcept {
    return is_one_run() && !is_on_device();
  }

  /// For one that is not in this process, or is known to be on the host.
  [[nodiscard, gnu::always_inline]] detail::buffer_view bare_view() const noexcept {
    if (is_one_run()) return detail::buffer_view(run());
    return {reinterpret_cast<std::byte*>(origin), size(), shape->compiled.get()};
  }

  [[nodiscard, gnu::always_inline]] detail::buffer_view view() const noexcept {
    detail::buffer_view found = bare_view();
    if (is_on_device()) found.memory = detail::memory_kind::device;
    return found;
  }

  // Either side may be on a device, and then these wait for it.

  void pack(std::byte* to) const {
    may_have_devices() ? copy_any(view_of({to, size()}), view())
                       : bare_view().pack(0, {to, size()});
  }

  /// Fills its start. `packed` is no larger than it.
  void unpack(bytes_view packed) const {
    may_have_devices() ? copy_any(view(), view_of(packed)) : bare_view().unpack(0, packed);
  }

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

[[gnu::always_inline]] inline void check_size(const region& given, const char* argument) {
  if (MPI_Count bytes = 0; __builtin_mul_overflow(given.count, given.shape->size, &bytes)) {
    refuse(MPI_ERR_COUNT, "{} ({}) describes more than any memory holds", argument, given.count);
  }
}

[[gnu::always_inline]] inline region region_of(const void* buffer, MPI_Count count,
                                               MPI_Datatype type,
                                               const region_names& names = plain_names) {
  if (type == MPI_DATATYPE_NULL && count == 0) type = MPI_BYTE;
  const region made{reinterpret_cast<MPI_Aint>(buffer), not_negative(count, names.count),
                    &committed_layout(type, names.type)};
  check_size(made, names.count);
  if (bits_of(buffer) <= bits_of(MPI_IN_PLACE) && made.size() != 0 &&
      (buffer == MPI_IN_PLACE || made.shape->true_lower == 0)) [[unlikely]] {
    refuse(MPI_ERR_BUFFER, "{} is {}", names.buffer, buffer == nullptr ? "NULL" : "MPI_IN_PLACE");
  }
  return made;
}

}  // namespace parley::mpi
