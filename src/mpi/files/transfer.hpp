#pragma once

#include "mpi/files/file.hpp"

// Moving packed bytes to and from the extents of a file.
namespace parley::mpi {

/// The most that a rank reads ahead, or gathers for one write.
inline constexpr MPI_Offset file_buffer_size = MPI_Offset{4} << 20U;

/// Returns how many bytes it has read, which is less only at the end of the file.
std::size_t read_extents(const descriptor& from, std::span<const extent> all, writable_bytes room);

/// Returns zero or an `errno`. It never writes between the extents, so it needs no lock.
int write_extents(const descriptor& to, std::span<const extent> all, bytes_view data);

/// The same as a collective, which gathers the ranks' short extents into long ones. One rank's
/// `errno` may be that of another's data.
int write_together(const group& members, const descriptor& to, std::span<const extent> all,
                   bytes_view data);

/// Gives back the memory that `write_together` keeps for its next call.
void free_gathering_room();

}  // namespace parley::mpi
