#include "platform/peer_arenas.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>

#include "base/limits.hpp"
#include "platform/arena.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t mapping_unit = std::size_t{2} << 20U;

// One mapping takes at most this share of a limited address space.
constexpr std::size_t mappings_per_address_space = 256;

// The process's number may mean another one here, whose files must not even be opened.
descriptor open_arena(const arena_address& where) {
  const std::string path = fmt::format("/proc/{}/fd/{}", where.process, where.file);
  struct stat status {};
  const auto is_arena = [&] {
    return status.st_dev == where.device && status.st_ino == where.inode;
  };
  if (::stat(path.c_str(), &status) != 0 || !is_arena()) return {};
  descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file || ::fstat(file.get(), &status) != 0 || !is_arena()) return {};
  return file;
}

}  // namespace

arena_address peer_arenas::address_of(bytes_view memory) noexcept {
  const std::uint64_t key = memory.empty() ? 0 : arena::key_of(memory);
  if (key == 0) return {};
  return address_in(arena::file(), std::bit_cast<std::uintptr_t>(memory.data()) + key);
}

arena_address peer_arenas::address_in(const descriptor& file, std::uint64_t offset) noexcept {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return {};
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .offset = offset,
          .process = ::getpid(),
          .file = file.get()};
}

std::shared_ptr<std::byte> peer_arenas::map(const arena_address& where, std::size_t bytes) noexcept
    try {
  if (where.process == 0) return nullptr;
  range& known = latest_[where.inode];
  if (!known.mapping || where.offset < known.offset ||
      where.offset + bytes > known.offset + known.mapping->bytes().size()) {
    const descriptor file = open_arena(where);
    if (!file || bytes > soft_limit(RLIMIT_AS) / mappings_per_address_space) return nullptr;
    const std::size_t file_size = size_of_shared_file(file);
    if (where.offset > file_size || bytes > file_size - where.offset) return nullptr;
    const std::size_t start = where.offset / mapping_unit * mapping_unit;
    const std::size_t end =
        std::min(file_size, ((where.offset + bytes - 1) / mapping_unit + 1) * mapping_unit);
    known = {start, std::make_shared<shared_mapping>(file, start, end - start)};
    known.mapping->keep_out_of_core_dumps();
  }
  return {known.mapping, known.mapping->bytes().data() + (where.offset - known.offset)};
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace parley::detail
