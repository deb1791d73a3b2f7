#pragma once

#include <cstdint>

#include "base/shared_file.hpp"

// The one sparse file from which `parley::allocator` takes its large blocks. It is as large as the
// host's memory and lasts as long as the process, but only the extents that hold blocks are mapped.
// A peer reaches a block by its offset in the file, so freeing one needs no word to anyone. Any
// thread may call these, also with a lane held.
namespace parley::detail::arena {

/// Null if there is no room, or no file can be made. The block may hold old data.
std::byte* take(std::size_t bytes) noexcept;

/// False if the block is not the arena's. Its pages stay for the next `take`, since faulting them
/// in again costs far more than writing them.
bool give_back(std::byte* start, std::size_t bytes) noexcept;

/// Beyond so many bytes of freed pages, the oldest go back to the system.
std::size_t most_kept() noexcept;

/// An address in `memory` plus its key is its offset in the file, modulo 2^64. Zero unless all of
/// `memory` lies there.
std::uint64_t key_of(bytes_view memory) noexcept;

/// The pages of the block that holds all of `memory`; empty if there is none. They stay the same
/// until `memory_watch` tells otherwise.
bytes_view block_of(bytes_view memory) noexcept;

/// Only once some memory has had a key.
const descriptor& file() noexcept;

}  // namespace parley::detail::arena
