#pragma once

#include <mpi.h>

#include <cstring>

#include "parley/message.hpp"

// Of a status's own five numbers, two hold the size in bytes, and one says that it was cancelled.
namespace parley::mpi {

inline constexpr envelope no_message{MPI_ANY_SOURCE, any_tag};
inline constexpr envelope from_nobody{MPI_PROC_NULL, any_tag};
static_assert(MPI_ANY_SOURCE == any_rank && MPI_ANY_TAG == any_tag.value);

inline MPI_Count size_in(const MPI_Status& status) noexcept {
  MPI_Count bytes = 0;
  std::memcpy(&bytes, status.MPI_internal, sizeof bytes);
  return bytes;
}

inline void set_size(MPI_Status& status, MPI_Count bytes) noexcept {
  std::memcpy(status.MPI_internal, &bytes, sizeof bytes);
}

template <class Status>
auto& cancelled_flag(Status& status) noexcept {
  return status.MPI_internal[2];
}

/// Leaves `MPI_ERROR` alone, as the standard asks.
inline void describe(MPI_Status* status, const envelope& message,
                     bool is_cancelled = false) noexcept {
  if (status == MPI_STATUS_IGNORE) return;
  status->MPI_SOURCE = message.source;
  status->MPI_TAG = message.tag.value;
  set_size(*status, static_cast<MPI_Count>(message.bytes));
  cancelled_flag(*status) = is_cancelled;
}

}  // namespace parley::mpi
