#include "transport/shm/peer_memory.hpp"

#include <sys/resource.h>
#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>

#include "base/limits.hpp"

namespace parley::detail::shm {
namespace {

constexpr std::size_t piece_size = std::size_t{2} << 20U;

// Peers' memory gets a quarter of the mappings that Linux allows by default, and this share of a
// limited address space. Past either, the kernel copies from the file.
constexpr std::size_t most_pieces_mapped = 16384;
constexpr std::size_t share_of_address_space = 16;

std::atomic<std::size_t> pieces_mapped{0};  // by all lanes; a race only overshoots by a few

bool may_map_another() noexcept {
  const std::size_t share = soft_limit(RLIMIT_AS) / share_of_address_space / piece_size;
  return pieces_mapped < std::min(most_pieces_mapped, share);
}

}  // namespace

peer_memory::~peer_memory() {
  for (const auto& each : pieces_) pieces_mapped -= each ? 1 : 0;
}

// A descriptor gets the lowest free number, so that shows how many are taken.
void peer_memory::take_arena(descriptor file) noexcept try {
  if (arena_ || static_cast<std::size_t>(file.get()) > soft_limit(RLIMIT_NOFILE) / 2) return;
  const std::size_t size = size_of_shared_file(file);
  if (size > soft_limit(RLIMIT_FSIZE)) return;  // a write could raise SIGXFSZ
  arena_size_ = size;
  arena_ = std::move(file);
} catch (const std::system_error&) {
}

bool peer_memory::is_in_arena(remote_memory where, std::size_t size) const noexcept {
  const std::uint64_t offset = where.address + where.key;
  return where.key != 0 && offset < arena_size_ && size <= arena_size_ - offset;
}

std::byte* peer_memory::mapped_piece(std::size_t number) noexcept try {
  if (number >= pieces_.size() || !pieces_[number]) [[unlikely]] {
    if (!may_map_another()) return nullptr;
    pieces_.resize(std::max(pieces_.size(), number + 1));
    pieces_[number] = std::make_unique<shared_mapping>(arena_, number * piece_size, piece_size);
    pieces_[number]->keep_out_of_core_dumps();
    ++pieces_mapped;
  }
  return pieces_[number]->bytes().data();
} catch (const std::exception&) {
  return nullptr;
}

// A system call may move less than it was asked to.
int peer_memory::copy(direction way, writable_bytes local, remote_memory remote) noexcept {
  const bool reads = way == direction::in;
  const bool uses_arena = is_in_arena(remote, local.size());
  for (std::uint64_t place = remote.address + (uses_arena ? remote.key : 0); !local.empty();) {
    const std::size_t part = std::min(local.size(), piece_size - place % piece_size);
    auto moved = static_cast<ssize_t>(part);
    if (!uses_arena) {
      const iovec here{local.data(), local.size()};
      const iovec there{std::bit_cast<void*>(place), local.size()};
      const auto call = reads ? process_vm_readv : process_vm_writev;
      moved = call(process.value_or(0), &here, 1, &there, 1, 0);
    } else if (std::byte* const piece = mapped_piece(place / piece_size)) {
      std::byte* const there = piece + place % piece_size;
      copy_long(reads ? local.data() : there, reads ? there : local.data(), part);
    } else {
      const auto offset = static_cast<off_t>(place);
      moved = reads ? ::pread(arena_.get(), local.data(), part, offset)
                    : ::pwrite(arena_.get(), local.data(), part, offset);
    }
    if (moved <= 0) return moved < 0 ? errno : EFAULT;
    local = local.subspan(static_cast<std::size_t>(moved));
    place += static_cast<std::uint64_t>(moved);
  }
  return 0;
}

int peer_memory::read(writable_bytes to, remote_memory from) noexcept {
  return copy(direction::in, to, from);
}

int peer_memory::write(remote_memory to, bytes_view from) noexcept {
  return copy(direction::out, {const_cast<std::byte*>(from.data()), from.size()}, to);
}

}  // namespace parley::detail::shm
