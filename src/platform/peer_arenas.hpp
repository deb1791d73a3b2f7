#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "base/shared_file.hpp"

namespace parley::detail {

/// Where memory lies in a shared file of its owner's, such as that of `parley::allocator`.
struct arena_address {
  std::uint64_t device;
  std::uint64_t inode;
  std::uint64_t offset;
  std::int32_t process;  ///< Zero if it does not lie there.
  std::int32_t file;
};

/// Maps such memory of this host's ranks. The lane guards it.
class peer_arenas {
 public:
  /// What others need in order to map `memory`, which is this process's.
  static arena_address address_of(bytes_view memory) noexcept;

  static arena_address address_in(const descriptor& file, std::uint64_t offset) noexcept;

  /// Keeps the mapping alive. Null if this process may not open the file, or has no room for it.
  std::shared_ptr<std::byte> map(const arena_address& where, std::size_t bytes) noexcept;

  void clear() noexcept { latest_.clear(); }

 private:
  struct range {
    std::uint64_t offset = 0;
    std::shared_ptr<shared_mapping> mapping;
  };

  // A program that makes many windows mostly makes them over the same memory.
  std::map<std::uint64_t, range> latest_;  // by inode
};

}  // namespace parley::detail
